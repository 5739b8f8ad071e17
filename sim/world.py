"""The truth of a simulated cell, in metres and radians. No procedure ever sees it."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

import numpy as np

from cellcal.arrays import Array, Joints, Pose, Vector, shaped

Pair = Annotated[Array, shaped(2)]
Corners = Annotated[Array, shaped(2, 3)]  # opposite ones of a box


@dataclass(frozen=True)
class TrueArm:
    model: str
    serial: str
    factory_dh: Annotated[Array, shaped(6, 4)]  # theta, d, a, alpha: all that the controller knows
    link_errors: Annotated[Array, shaped(6, 6)]  # a shift and a rotation vector after each link
    sag: float  # of shoulder and elbow, per metre of overhang
    joint_noise: float
    speed_limit: float  # of any point: beyond it the simulator reports overspeed
    # For a real arm's chain, which no tidy DH table can hold. It then replaces the table.
    controller_links: Annotated[Array, shaped(7, 4, 4)] | None = None
    zeros: Joints = field(default_factory=lambda: np.zeros(6))  # true angle less reported
    ripple: Annotated[Array, shaped(3, 6)] | None = None  # size, cycles a turn, and phase
    base_shift: Vector = field(default_factory=lambda: np.zeros(3))
    warming: float = 0.0  # K


@dataclass(frozen=True)
class TrueCamera:
    flange_T_camera: Pose
    housing: Corners  # in the flange
    size: tuple[int, int]
    focal: Pair
    centre: Pair
    radial: Annotated[Array, shaped(4)]  # one term more than the estimator has
    tangential: Pair
    prism: Pair  # absent from the estimator
    focus_distance: float
    blur_px: float
    noise_grey: float
    stand: Pose | None = None  # of a fixed camera: in the base, it takes the flange's place above


@dataclass(frozen=True)
class TrueProbe:
    tip: Vector
    tip_radius: float
    shank_radius: float
    shank_length: float
    body_radius: float
    overtravel: float
    contact_speed_limit: float
    axial_pre_travel: float
    side_pre_travel: float
    lobing: float  # share of the sideways pre-travel, three times a turn
    noise: float
    latency: float
    latency_jitter: float
    alive: bool = True
    stuck: bool = False
    senses: bool = True  # if not, it is a rigid point, and the timing is that of a tool setter


@dataclass(frozen=True)
class Ball:
    centre: Vector
    radius: float


@dataclass(frozen=True)
class Plate:
    """A printed ChArUco pattern. Its frame is OpenCV's, and its sizes are as ordered."""

    name: str
    base_T_plate: Pose
    squares: tuple[int, int]
    square: float
    marker: float
    dictionary: str
    first_id: int
    legacy: bool
    scale: Pair  # printed size over ordered size, along X and Y
    bow: Pair  # edge against middle, along X and Y
    waviness: float  # of the print, within its plane
    ball: Ball | None = None
    flange_T_plate: Pose | None = None  # while it is on the flange


@dataclass(frozen=True)
class Fault:
    name: str
    size: float


@dataclass(frozen=True)
class World:
    seed: int
    arm: TrueArm
    camera: TrueCamera
    probe: TrueProbe
    board: Plate
    tiles: list[Plate]
    reference: Ball
    table_z: float
    boxes: list[Corners]
    # The middle of a pad's top is the centre of `reference`.
    reference_kind: Literal["ball", "pad", "mark"] = "ball"
    mark: Vector | None = None  # to jog onto, if not a corner of the board
    tool: str = ""  # the name of the one in `probe`
    spare_tools: dict[str, TrueProbe] = field(default_factory=dict)
    bracket: Corners | None = None  # around a board on the flange
    board_home: Pose | None = None  # on the flange or in the base, for a board that is handled
    flex: float = 0.0  # of the bracket on the flange, when it is level
    pending: list[Fault] = field(default_factory=list)
    teaching_distance: float | None = None  # of `view`, where the simulated operator teaches
    format: Literal[1] = 1


@dataclass(frozen=True)
class Resting:
    """Where the arm was left, and how often it has been used, which keeps its noise fresh."""

    joints: Joints
    uses: int = 0
    format: Literal[1] = 1
