"""Hand-eye calibration from a user's files or arrays."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from cellcal.arrays import Array
from cellcal.config.choices import NO_CHOICES, Choices
from cellcal.errors import BadInput, Refusal
from cellcal.formats.images import detect_in_files, images_in, listed_images, read_image
from cellcal.formats.poses import Format, PoseFile
from cellcal.kinematics.models import ArmModel, arm_model
from cellcal.offline.inputs import (
    STALE_POSE,
    Poses,
    Solved,
    count_mismatch,
    left_out,
    match_by_number,
    open_poses,
    require_motion,
)
from cellcal.offline.mispairing import SHIFTS, Mispairing, find_mispairing
from cellcal.offline.rereading import HandEyeInput
from cellcal.offline.trial import FEWEST, Sights, scaled
from cellcal.result import Finding, Mount, Result, warning
from cellcal.solve.camera import camera_blocks, fit_camera, guess_lens
from cellcal.solve.checks import NO_BUDGET, Budget
from cellcal.solve.handeye import HandEye
from cellcal.solve.recording import solve_recording
from cellcal.vision.boards import Board
from cellcal.vision.detect import usable
from cellcal.vision.identify import what_images_show
from cellcal.vision.lens import Lens

MAX_PAIRS = 5000
# A result that fits this well has no mistake to look for.
BEYOND_DOUBT_DEG, BEYOND_DOUBT_MM = 0.1, 1.0
USAGE = "Give either --images DIR with --board SPEC, or --target-poses FILE alone."


@dataclass(frozen=True, kw_only=True)
class Request:
    poses: Poses
    mount: Mount | None = None
    target_poses: Poses | None = None
    images: Path | None = None
    board: str | None = None
    intrinsics: Path | None = None
    rectified: bool = False
    robot: str | None = None
    pose_format: str = ""
    target_format: str = ""
    choices: Choices = NO_CHOICES
    budget: Budget = NO_BUDGET


@dataclass(frozen=True)
class Images:
    paths: list[Path]
    board: Board
    size: tuple[int, int]
    pixels: Array
    lens: Lens | None

    def sights(self) -> Sights:
        """From the images alone, for when the poses are in doubt."""
        rows = np.flatnonzero([usable(view, self.board) for view in self.pixels])
        with suppress(Refusal):
            if len(rows) >= FEWEST:
                pixels = self.pixels[rows]
                blocks = camera_blocks(
                    self.board, self.lens or guess_lens(self.board, self.size, pixels)
                )
                fitted = fit_camera(self.board, self.size, pixels, blocks)
                return Sights(fitted.sightings.camera_T_board, rows, self.board)
        return Sights(np.empty((0, 4, 4)), rows[:0], self.board)

    def require_right_board(self) -> None:
        some = self.paths[:: -(-len(self.paths) // 4)]
        if shown := what_images_show((read_image(path) for path in some), self.board):
            raise Refusal("wrong-board", shown)


@dataclass(frozen=True)
class Recording:
    flanges: PoseFile
    mount: Mount
    views: PoseFile | Images
    notes: tuple[Finding, ...]

    @property
    def names(self) -> list[str]:
        views = self.views
        return (
            [path.name for path in views.paths]
            if isinstance(views, Images)
            else views.listing.places
        )

    def sights(self) -> Sights:
        views = self.views
        return (
            views.sights()
            if isinstance(views, Images)
            else Sights(views.poses, np.arange(len(views)))
        )

    def as_read(self, sights: Sights) -> HandEyeInput:
        targets = self.views if isinstance(self.views, PoseFile) else None
        return HandEyeInput(self.flanges, targets, sights, self.mount)

    def mispairing(self, sights: Sights) -> Mispairing | None:
        names = self.names
        rows = np.arange(len(names))
        orders = {"The views fit the poses in reverse order. Reverse one of the lists.": rows[::-1]}
        if isinstance(self.views, Images):
            cause = (
                "The poses fit the images in alphabetical order, with 10 before 2, and images pair "
                "in natural order. Add an `image` column, or sort the poses."
            )
            orders[cause] = np.argsort(np.argsort(names))
        enough = len(sights.rows) >= FEWEST
        return find_mispairing(self.flanges, self.mount, sights, names, orders) if enough else None


def solve_handeye(request: Request) -> Solved:
    model = arm_model(request.robot) if request.robot else None
    recording = _open(request, model)
    flanges, views = recording.flanges, recording.views
    try:
        result = _solve(recording, request, model)
    except Refusal as refusal:
        said = (refusal.message, *(note.message for note in recording.notes))
        raise Refusal(refusal.code, " ".join(said)) from None
    result = result.updated(*recording.notes)
    if isinstance(views, Images):
        return Solved(result, flanges, images=views.paths, board=views.board)
    return Solved(result, flanges, targets=views.poses)


def _solve(recording: Recording, request: Request, model: ArmModel | None) -> Result:
    views, mount = recording.views, recording.mount
    require_motion(recording.flanges.poses, "flange's pose", STALE_POSE)
    arm = recording.flanges.arm(model)
    try:
        if isinstance(views, PoseFile):
            posed = HandEye.from_pairs(arm, mount, views.poses)
        else:
            seen = views.board, views.size, views.pixels, views.lens
            posed = HandEye.from_pixels(arm, mount, *seen, request.choices)
        result = solve_recording(posed, request.choices, request.budget)
    except Refusal as refusal:
        try:
            _name_the_cause(recording)
        except Refusal as named:
            raise Refusal(refusal.code, named.message) from None
        raise
    board = views.board if isinstance(views, Images) else None
    sights = Sights(scaled(posed.camera_T_board, result.board_scale or 1), posed.rows, board)
    return result.updated(*filter(None, _doubts(recording, sights, result)))


def _name_the_cause(recording: Recording) -> None:
    """Raises a refusal that says more, if there is more to say."""
    sights = recording.sights()
    if len(sights.rows) >= FEWEST:
        stale = "Check that the camera's images are fresh."
        require_motion(sights.camera_T_board, "board's pose", stale)
        recording.as_read(sights).better_reading(refused=True)
        if found := recording.mispairing(sights):
            raise Refusal(found.code, found.message)
    if isinstance(recording.views, Images):
        recording.views.require_right_board()


def _doubts(recording: Recording, sights: Sights, result: Result) -> list[Finding | None]:
    """A wrong reading can fit well enough to give a number, so an answer is questioned too."""
    as_read, residual, excluded = recording.as_read(sights), result.residual or {}, result.excluded
    findings = []
    if (
        excluded
        or residual["board_deg"] > BEYOND_DOUBT_DEG
        or residual["board_mm"] > BEYOND_DOUBT_MM
    ):
        findings.append(as_read.better_reading(refused=False))
        if found := recording.mispairing(sights):
            if not set(found.rows) <= set(excluded or ()):
                raise Refusal(found.code, found.message)
            findings.append(warning(found.code, f"{found.message} The result is without them."))
    return [*findings, as_read.board_behind()]


def _open(request: Request, model: ArmModel | None) -> Recording:
    flanges = open_poses(request.poses, Format(request.pose_format), model)
    rig, notes = flanges.listing.rig, flanges.notes
    if (mount := request.mount or rig.mount) is None:
        raise BadInput("usage", "Say where the camera is: give --mount eye-in-hand or eye-to-hand.")
    if rig.mount not in (None, mount):
        message = f"{flanges.source} is for {rig.mount}, but {mount} was asked for. Check which."
        notes += (warning("mount-differs", message),)
    if rig.inverts_for_fixed_camera and mount == "eye-to-hand":
        flanges = replace(flanges, convention={"direction": "inverted"} | flanges.convention)

    targets = _targets(request, flanges)
    if targets and not (request.images or request.intrinsics):
        recording, of = _with_targets(flanges, mount, targets), f"in {targets.source}"
    elif request.target_poses is None:
        recording, of = _with_images(flanges, mount, request), f"images in {request.images}"
    else:
        raise BadInput("usage", USAGE)
    if (count := len(recording.names)) != len(recording.flanges):
        found = recording.mispairing(recording.sights()) if count - len(flanges) in SHIFTS else None
        raise count_mismatch(flanges, count, of, found.message if found else "")
    return replace(recording, notes=notes + recording.notes)


def _targets(request: Request, flanges: PoseFile) -> PoseFile | None:
    asked, listed = Format(request.target_format, "--target-format"), flanges.listing.targets
    if request.target_poses is not None:
        targets = open_poses(request.target_poses, asked)
        listed = targets.listing.targets
        return PoseFile.from_listing(targets.source, listed, asked) if listed else targets
    return PoseFile.from_listing(flanges.source, listed, asked) if listed else None


def _with_targets(flanges: PoseFile, mount: Mount, targets: PoseFile) -> Recording:
    if max(len(flanges), len(targets)) > MAX_PAIRS:
        longer = max(flanges, targets, key=len)
        raise BadInput("too-large", f"{longer.source} has over {MAX_PAIRS} poses. Keep fewer.")
    if matched := match_by_number(flanges.listing.files, targets.listing.files):
        kept = flanges.keeping(matched.poses), mount, targets.keeping(matched.views)
        return Recording(*kept, (matched.note,))
    return Recording(flanges, mount, targets, ())


def _with_images(flanges: PoseFile, mount: Mount, request: Request) -> Recording:
    listing, notes = flanges.listing, []
    rig, source = listing.rig, Path(flanges.source)
    folder = request.images or (source.parent if rig.lists_recording else None)
    if not (folder and (spec := request.board or rig.board)):
        raise BadInput("usage", USAGE)
    board = Board.from_spec(spec)
    if listing.images is None:
        paths = images_in(folder)
        if matched := match_by_number(listing.files, paths):
            flanges, paths = flanges.keeping(matched.poses), [paths[row] for row in matched.views]
            notes.append(matched.note)
        if not paths or len(paths) - len(flanges) not in (0, *SHIFTS):
            raise count_mismatch(flanges, len(paths), f"images in {folder}")
    else:
        found = listed_images(folder, listing, allow_missing=rig.lists_recording)
        if lost := [name for row, name in enumerate(listing.images) if row not in found]:
            notes.append(left_out(lost, f"{folder} lacks these images"))
        flanges, paths = flanges.keeping(np.array(list(found))), list(found.values())
    try:
        size, pixels = detect_in_files(paths, board)
    except BadInput:
        # A stray file among the images shows first in the count.
        if len(paths) != len(flanges):
            raise count_mismatch(flanges, len(paths), f"images in {folder}") from None
        raise
    lens = None
    if lens_file := request.intrinsics or (source if rig.has_intrinsics else None):
        from cellcal.formats.intrinsics import read_intrinsics

        lens = read_intrinsics(lens_file, size, rectified=request.rectified)
    return Recording(flanges, mount, Images(paths, board, size, pixels, lens), tuple(notes))
