"""Keep a solve from files in a folder of its own, with its input and its report."""

import shutil
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from cellcal.errors import BadInput
from cellcal.formats.conventions import spell
from cellcal.formats.poses import plain_text
from cellcal.offline.inputs import Solved
from cellcal.records import storage
from cellcal.result import Result
from cellcal.result.source import Source
from cellcal.stored.results import POSES, RESULT, Stored
from cellcal.vision.identify import spec_of


def require_unused(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInput("folder-in-use", f"{folder} is not an empty folder. Give --out a new one.")


def store_solve(folder: Path, solved: Solved) -> Result:
    """With the input in the plain format, so that the folder alone can be solved again."""
    folder.mkdir(parents=True, exist_ok=True)
    flanges, columns = solved.flanges, {}
    if solved.images:
        (folder / "images").mkdir()
        columns["image"] = [
            f"{row:04d}{path.suffix.lower()}" for row, path in enumerate(solved.images)
        ]
        for path, name in zip(solved.images, columns["image"], strict=True):
            shutil.copyfile(path, folder / "images" / name)
    if flanges.joints is not None:
        columns |= {f"q{n}": list(map(str, q)) for n, q in enumerate(flanges.joints.T, start=1)}
    storage.write_whole(folder / POSES, plain_text(flanges.poses, **columns).encode())
    if solved.targets is not None:
        storage.write_whole(folder / "target_poses.csv", plain_text(solved.targets).encode())
    source = Source(
        solved=datetime.now(UTC),
        cellcal=version("cellcal"),
        poses=Path(flanges.source).name,
        pose_format=spell(flanges.convention),
        board=spec_of(solved.board) if solved.board else None,
    )
    result = solved.result.updated(source=source, run_dir=str(folder.resolve()))
    storage.write_whole(folder / RESULT, result.to_json().encode() + b"\n")
    storage.write_whole(folder / "report.html", Stored.open(folder).report().encode())
    return result
