"""Make up a true world that a user's settings describe only roughly, and teach poses in it."""

import numpy as np

from cellcal.arrays import Array
from cellcal.config.settings import Config
from cellcal.sim.physics import carry, joints_for, reported_flange, rigid, true_flange
from cellcal.sim.world import Ball, Plate, TrueArm, TrueCamera, TrueProbe, World

MM = 1e-3
FACE_UP = rigid(np.zeros(3), np.array([np.pi, 0, 0]))
ELBOW_UP = np.radians([180, -90, 90, -90, -90, 0])  # tool down, over positive X


def invent_world(config: Config, seed: int, board_middle: Array, ball: Array) -> World:
    """The board and the reference ball stand near the places given."""
    arm, camera, probe, fixtures = np.random.default_rng(seed).spawn(4)
    return World(
        seed=seed,
        arm=_arm(config, seed, arm),
        camera=_camera(config, camera),
        probe=_probe(config, probe),
        board=_board(config, board_middle, fixtures),
        tiles=[_tile(config, name, fixtures) for name in config.test.tile.boards],
        reference=Ball(ball + fixtures.uniform(-10, 10, 3) * MM, config.probe.reference_ball / 2),
        table_z=config.workspace.table_z,
        boxes=[np.array([box.min, box.max]) for box in config.workspace.keep_out],
    )


def _arm(config: Config, seed: int, random: np.random.Generator) -> TrueArm:
    model = config.robot.model
    nominal = np.column_stack([np.zeros(6), model.d, model.a, model.alpha])
    return TrueArm(
        model=model.name,
        serial=f"simulated-{seed}",
        # This puts the flange 1 to 2 mm from nominal, as on published arms.
        factory_dh=nominal + random.normal(0, [0.8e-3, 0.3 * MM, 0.3 * MM, 0.8e-3], (6, 4)),
        link_errors=random.normal(0, np.repeat([0.05 * MM, 0.075e-3], 3), (6, 6)),
        sag=0.1e-3,
        joint_noise=30e-6,
        speed_limit=config.robot.speed,
    )


def _camera(config: Config, random: np.random.Generator) -> TrueCamera:
    box, size = config.camera.envelope, np.array(config.camera.size)
    # The lens is near the front of the housing, and looks along the tool.
    lens = (
        np.append((box.min + box.max)[:2] / 2, box.max[2] - 10 * MM) + random.uniform(-5, 5, 3) * MM
    )
    return TrueCamera(
        flange_T_camera=rigid(lens, random.normal(0, np.radians(1.5), 3)),
        housing=np.array([box.min, box.max]),
        size=config.camera.size,
        focal=0.72 * size[0] * random.uniform(0.95, 1.05) * random.normal(1, 3e-4, 2),
        centre=(size - 1) / 2 + random.normal(0, 0.006 * size[0], 2),
        radial=random.normal([-0.12, 0.08, -0.015, 0], [0.02, 0.015, 0.004, 0.002]),
        tangential=random.normal(0, 5e-4, 2),
        prism=random.normal(0, 1e-4, 2),
        focus_distance=1.25 * config.test.view,
        blur_px=0.8,
        noise_grey=2.5,
    )


def _probe(config: Config, random: np.random.Generator) -> TrueProbe:
    tool = config.stylus
    return TrueProbe(
        tip=tool.tip + random.uniform(-1, 1, 3) * np.array([3, 3, 5]) * MM,
        tip_radius=tool.tip_diameter / 2,
        shank_radius=tool.shank.diameter / 2,
        shank_length=tool.shank.length,
        body_radius=tool.body_diameter / 2,
        overtravel=config.probe.overtravel,
        contact_speed_limit=1.2 * config.probe.speed,
        axial_pre_travel=3e-6,
        side_pre_travel=25e-6,
        lobing=0.25,
        noise=5e-6,
        latency=0.010,
        latency_jitter=0.003,
    )


def _lying_at(middle: Array, size: Array, yaw: float, random: np.random.Generator) -> Array:
    lean = np.append(random.normal(0, np.radians(0.3), 2), 0)
    turned = rigid(middle, lean) @ rigid(np.zeros(3), np.array([0, 0, yaw])) @ FACE_UP
    return turned @ rigid(np.append(-size / 2, 0), np.zeros(3))


def _board(config: Config, middle: Array, random: np.random.Generator) -> Plate:
    spec = config.board.spec
    middle = middle + random.uniform(-5, 5, 3) * np.array([1, 1, 0]) * MM
    return Plate(
        name="board",
        base_T_plate=_lying_at(middle, spec.size, np.radians(random.uniform(87, 93)), random),
        squares=(spec.columns, spec.rows),
        square=spec.pitch,
        marker=spec.marker,
        dictionary=spec.dictionary,
        first_id=0,
        legacy=spec.legacy,
        scale=random.normal(1, 0.002) * random.normal(1, 0.0003, 2),
        bow=random.normal(0, 0.2 * MM, 2),
        waviness=5e-6,
    )


def _tile(config: Config, station: str, random: np.random.Generator) -> Plate:
    tile, place = config.test.tile, config.test.places.by_station()[station]
    spec = tile.boards[station]
    middle = place + random.uniform(-1, 1, 3) * np.array([10, 10, 2]) * MM
    pose = _lying_at(
        middle, spec.size, np.radians(90 * random.integers(4) + random.uniform(-10, 10)), random
    )
    scale = random.normal(1, tile.scale_sigma)
    ball = np.append(scale * spec.size / 2, -tile.ball_height) + random.normal(
        0, tile.ball_sigma, 3
    )
    return Plate(
        name=station,
        base_T_plate=pose,
        squares=(spec.columns, spec.rows),
        square=spec.pitch,
        marker=spec.marker,
        dictionary=spec.dictionary,
        first_id=spec.first_id,
        legacy=spec.legacy,
        scale=np.full(2, scale),
        bow=random.normal(0, 0.005 * MM, 2),
        waviness=1e-6,
        ball=Ball(carry(pose, ball), tile.ball / 2),
    )


def teach(world: World, view_distance: float) -> dict[str, Array]:
    """`park`, `view` and `reference`, set by eye with an imperfect hand."""
    random, arm = np.random.default_rng([world.seed, 2**31]), world.arm

    def holding(point_in_flange: Array, place: Array) -> Array:
        near = ELBOW_UP + np.eye(6)[0] * np.arctan2(place[1], place[0])
        pose = reported_flange(arm, near + random.normal(0, np.radians(1), 6))
        pose[:3, 3] = place - pose[:3, :3] @ point_in_flange
        joints = joints_for(arm, pose, near)
        # The eye judges the real tool, not the controller's numbers.
        pose[:3, 3] += place - carry(true_flange(arm, joints), point_in_flange)
        return joints_for(arm, pose, joints)

    board, ball, probe = world.board, world.reference, world.probe
    middle = carry(board.base_T_plate, np.append(np.array(board.squares) * board.square / 2, 0))
    ahead = carry(world.camera.flange_T_camera, np.array([0, 0, view_distance]))
    above_ball = np.array([0, 0, ball.radius + probe.tip_radius + 5 * MM])
    return {
        "park": holding(probe.tip, middle * [0.9, 0.9, 1] + [0, 0, view_distance - 0.05]),
        "view": holding(ahead, middle + random.uniform(-15, 15, 3) * MM),
        "reference": holding(
            probe.tip,
            ball.centre + above_ball + random.uniform(-1, 1, 3) * np.array([2, 2, 1]) * MM,
        ),
    }
