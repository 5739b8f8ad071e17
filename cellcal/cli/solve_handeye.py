from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cellcal.cli import solving
from cellcal.cli.options import Json, MountName, Outcome
from cellcal.errors import BadInput

if TYPE_CHECKING:
    from cellcal.result import Mount


MAX_PAIRS = 5000


def solve_handeye(
    poses: Annotated[
        Path, typer.Option(metavar="FILE", help="Flange in base: x,y,z,rx,ry,rz in m and rad.")
    ],
    mount: Annotated[MountName, typer.Option(help="Where the camera is.")],
    images: Annotated[
        Path | None, typer.Option(metavar="DIR", help="An image for each pose.")
    ] = None,
    board: Annotated[
        str | None, typer.Option(metavar="SPEC", help="Such as charuco:13x9:20:15:DICT_5X5_100.")
    ] = None,
    target_poses: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Board in camera, instead of images.")
    ] = None,
    intrinsics: Annotated[
        Path | None, typer.Option(metavar="FILE", help="OpenCV YAML, used as a start and a prior.")
    ] = None,
    robot: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help="Such as ur5e: fit link errors from q1 to q6."),
    ] = None,
    free: solving.Free = None,
    fix: solving.Fix = None,
    known: solving.Known = None,
    tolerance_mm: solving.Tolerance = None,
    repeatability_mm: solving.Repeatability = None,
    json: Json = False,
) -> Outcome:
    """Find the hand-eye transform from poses, with images or with the board's poses."""
    from cellcal.formats.images import detect_in_files, paired_images
    from cellcal.formats.intrinsics import read_intrinsics
    from cellcal.formats.poses import PoseFile
    from cellcal.kinematics.models import arm_model
    from cellcal.solve.handeye import HandEye
    from cellcal.solve.recording import solve_recording
    from cellcal.vision.boards import Board

    choices, budget = (
        solving.choices(free, fix, known),
        solving.budget(tolerance_mm, repeatability_mm),
    )
    where: Mount = mount.value
    recorded = PoseFile.read(poses)
    arm = recorded.arm(arm_model(robot) if robot else None)
    if target_poses and not (images or intrinsics):
        targets = PoseFile.read(target_poses).poses
        recorded.require_count(len(targets), f"in {target_poses}")
        if len(targets) > MAX_PAIRS:
            raise BadInput("too-large", f"{poses} has over {MAX_PAIRS} poses. Keep fewer of them.")
        return solve_recording(HandEye.from_pairs(arm, where, targets), choices, budget)
    if target_poses or not (images and board):
        raise BadInput(
            "usage", "Give either --images DIR with --board SPEC, or --target-poses FILE alone."
        )
    pattern = Board.from_spec(board)
    size, pixels = detect_in_files(paired_images(images, recorded), pattern)
    lens = read_intrinsics(intrinsics, size) if intrinsics else None
    views = HandEye.from_pixels(arm, where, pattern, size, pixels, lens, choices)
    return solve_recording(views, choices, budget)
