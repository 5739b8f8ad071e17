"""A simulated cell whose arm the test moves, a person who reads hints, and a robot's client."""

import re
import socket
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from cellcal.drivers.listening.server import Endpoint, Listener
from cellcal.drivers.protocols import ArmState, Frame
from cellcal.formats.sent_poses import PoseLanguage
from cellcal.model.identity import ArmIdentity
from cellcal.procedures.watching.recorder import Bench
from cellcal.records.cell import Cell
from cellcal.session.conversation import Conversation
from cellcal.sim import physics
from cellcal.sim.devices import VirtualClock
from cellcal.sim.folder import create_demo_cell, read_world
from cellcal.sim.render import Renderer
from cellcal.sim.truth import in_parent
from cellcal.vision.identify import spec_of
from tests.served_support import start

EXAMPLES = {"eye-in-hand": "wrist-camera", "eye-to-hand": "fixed-camera"}
# Theta, d, a and alpha of an arm with a spherical wrist, of the size of a KUKA KR 6 R900.
SPHERICAL_WRIST = np.array(
    [
        [0, 0.400, 0.025, -np.pi / 2],
        [0, 0, 0.455, 0],
        [0, 0, 0.035, -np.pi / 2],
        [0, 0.420, 0, np.pi / 2],
        [0, 0, 0, -np.pi / 2],
        [0, 0.080, 0, 0],
    ]
)
WRIST_DOWN = np.radians([0, -70, 10, 0, 60, 0])


class MovedByOthers:
    """It is the arm as cellcal reads it, the camera, and the machine that a served camera shows.

    It has no `move`, so that any try to move it fails.
    """

    notes = ()
    sight = "clear"

    def __init__(self, folder, mount="eye-in-hand", seed=0, arm_kind="ordinary"):
        self.full_cell = create_demo_cell(folder, seed, EXAMPLES[mount], arm_kind=arm_kind)
        self.mount, self.world = mount, read_world(self.full_cell)
        self.pattern = self.full_cell.workcell.cameras[0].pattern
        self.random, self.clock = np.random.default_rng(seed), VirtualClock()
        self.go(self.full_cell.taught.views[""])
        self.first_view = self.camera_T_board

    def with_spherical_wrist(self):
        flange = self.flange
        arm = replace(self.world.arm, factory_dh=SPHERICAL_WRIST, controller_links=None, sag=0.0)
        self.world = replace(self.world, arm=arm)
        self.go(physics.joints_for(arm, flange, WRIST_DOWN))
        self.first_view = self.camera_T_board
        return self

    def watched_cell(self, folder, **keys):
        """With no more in its cell.toml than the options would write."""
        size = list(self.world.camera.size)
        least = {"camera.mount": self.mount, "camera.size_px": size}
        return Cell.create_watched(folder, least | {"board.spec": spec_of(self.pattern)} | keys)

    def go(self, joints):
        self.joints = joints
        self._true_joints = joints + self.random.normal(0, self.world.arm.joint_noise, 6)

    @property
    def flange(self):
        """As the controller reports it."""
        return physics.reported_flange(self.world.arm, self.joints)

    @property
    def true_flange(self):
        return physics.true_flange(self.world.arm, self._true_joints)

    @property
    def base_T_board(self):
        return physics.true_plate(self.world, self.world.board, self.true_flange)

    @property
    def camera_T_board(self):
        camera = physics.true_camera(self.world, self.world.camera, self.true_flange)
        return np.linalg.inv(camera) @ self.base_T_board

    def error_mm(self, camera_pose):
        true = in_parent(self.world, self.world.camera)
        return 1000 * np.linalg.norm((np.array(camera_pose) - true)[:3, 3])

    def slip(self, shift_mm):
        camera = self.world.camera
        moved = physics.rigid(np.array(shift_mm) / 1000, np.zeros(3)) @ camera.flange_T_camera
        self.world = self.world.with_camera(camera, replace(camera, flange_T_camera=moved))

    def reach(self, flange):
        """Go there, unless it is out of reach or would put the flange near the table."""
        joints = physics.joints_for(self.world.arm, flange, self.joints)
        is_reached = np.allclose(physics.reported_flange(self.world.arm, joints), flange, atol=1e-6)
        if is_reached and flange[2, 3] > 0.05:
            self.go(joints)
            return True
        return False

    def show(self, camera_T_board):
        """Move so that the camera has this view, if that can be done and shows half the board."""
        camera = physics.true_camera(self.world, self.world.camera, self.true_flange)
        if self.mount == "eye-in-hand":
            change = self.base_T_board @ np.linalg.inv(camera @ camera_T_board)
        else:
            change = camera @ camera_T_board @ np.linalg.inv(self.base_T_board)
        is_seen = np.isfinite(self.corners(camera_T_board)).mean() >= 0.5
        return is_seen and self.reach(change @ self.flange)

    def corners(self, camera_T_board):
        """Through the true lens, without rendering. NaN for those outside the picture."""
        squares = self.pattern.points[:, :2] / self.pattern.pitch
        local = physics.carry(camera_T_board, physics.printed(self.world.board, squares))
        camera = self.world.camera
        pixels = physics.to_pixels(camera, local) + self.random.normal(0, 0.1, (len(local), 2))
        edge = 0.8 * self.pattern.pitch * camera.focal[0] / local[:, 2:]
        inside = ((pixels > edge) & (pixels < np.array(camera.size) - edge)).all(axis=1)
        return np.where(inside[:, None], pixels, np.nan)

    def view(self, rotation, spot, distance):
        """With the board's middle at a spot from -1 to 1 across the picture."""
        camera = self.world.camera
        ray = np.append(np.array(spot) * np.array(camera.size) / 2 / camera.focal, 1)
        pose = np.eye(4)
        pose[:3, :3] = rotation
        pose[:3, 3] = distance * ray / np.linalg.norm(ray) - rotation @ self.pattern.centre
        return pose

    def distance(self, camera_T_board):
        return np.linalg.norm(physics.carry(camera_T_board, self.pattern.centre))

    def go_somewhere(self):
        """As people do unaided: tilts to 30°, turns to 45°, and the board near the middle."""
        while True:
            azimuth, tilt = self.random.uniform(0, 2 * np.pi), 30 * np.sqrt(self.random.uniform())
            lean = Rotation.from_rotvec([np.cos(azimuth) * tilt, np.sin(azimuth) * tilt, 0], True)
            turn = Rotation.from_euler("z", self.random.uniform(-45, 45), degrees=True)
            rotation = (lean * turn).as_matrix() @ self.first_view[:3, :3]
            distance = self.distance(self.first_view) * self.random.uniform(0.8, 1.2)
            if self.show(self.view(rotation, self.random.uniform(-0.3, 0.3, 2), distance)):
                return self.joints

    def follow(self, text):
        """As a person who has only these words, and gets each amount wrong by about a fifth.

        Where the move cannot be made, they make less of it.
        """

        def amount(pattern):
            found = re.search(pattern, text)
            return (int(found[1]) * self.random.normal(1, 0.2), found[2]) if found else (0, None)

        tilt, way = amount(r"[Tt]ilt \D*(\d+)°,? (?:to the )?(\w+)")
        axes = {"left": [0, 1, 0], "right": [0, -1, 0], "up": [-1, 0, 0], "down": [1, 0, 0]}
        axis = (axes | {"top": axes["up"], "bottom": axes["down"], None: [0, 0, 0]})[way]
        turn, way = amount(r"[Tt]urn \D*(\d+)° (\w+)")
        turn *= 1 if (way == "clockwise") == ("the camera about" not in text) else -1
        step_mm, way = amount(r"about (\d+) mm (\w+)")
        step = step_mm / 1000 * (-1 if way == "nearer" else 1)
        place = re.search(r"in the (.*) of the picture", text)[1]
        spot = 0.4 * np.array(
            [("right" in place) - ("left" in place), ("lower" in place) - ("upper" in place)]
        )
        spot = spot + self.random.normal(0, 0.1, 2)
        now, unsteady = self.camera_T_board, self.random.normal(0, 3, 3)
        for share in 0.85 ** np.arange(30):
            turned = Rotation.from_rotvec([0, 0, share * turn], True)
            tilted = Rotation.from_rotvec(share * (tilt * np.array(axis) + unsteady), True)
            rotation = (turned * tilted).as_matrix() @ now[:3, :3]
            if self.show(self.view(rotation, share * spot, self.distance(now) + share * step)):
                return

    def identity(self):
        arm = self.world.arm
        return ArmIdentity(arm.model, arm.serial, physics.controller_links(arm), 1.0, np.zeros(6))

    def state(self, at=None):
        return ArmState(self.clock.now(), self.joints, self.flange)

    @cached_property
    def _renderer(self):
        return Renderer(self.world)

    def frame(self, after):
        self.clock.sleep(0.05)
        self._renderer = self._renderer.showing(self.world)
        return Frame(self.clock.now(), self._renderer.image(self.true_flange, self.random))

    def now(self):
        return nullcontext((self, 0.0))

    def moving(self, time):
        return False

    def true_frames(self, time):
        return physics.true_frames(self.world.arm, self._true_joints)


def as_ur(pose):
    return [*pose[:3, 3].tolist(), *Rotation.from_matrix(pose[:3, :3]).as_rotvec().tolist()]


def as_kuka(pose):
    """X, Y, Z, A, B and C, as a KRC rounds them."""
    angles = Rotation.from_matrix(pose[:3, :3]).as_euler("ZYX", degrees=True)
    return np.round([*1000 * pose[:3, 3], *angles], 3).tolist()


def from_ur(words):
    numbers = np.array(words, dtype=float)
    return physics.rigid(numbers[:3], numbers[3:])


def from_kuka(words):
    numbers = np.array(words, dtype=float)
    rotation = Rotation.from_euler("ZYX", numbers[3:], degrees=True)
    return physics.rigid(numbers[:3] / 1000, rotation.as_rotvec())


class Client:
    def __init__(self, port, source="127.0.0.1"):
        self.link = socket.create_connection(("127.0.0.1", port), 120, (source, 0))
        self._replies = self.link.makefile("rb")

    def __call__(self, word, numbers=()):
        self.link.sendall(" ".join([word, *map(str, numbers)]).encode() + b"\n")
        return self.reply()

    def reply(self):
        return self._replies.readline().decode().strip()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._replies.close()
        self.link.close()


@contextmanager
def listening(moved, cell, pose_format="", **options):
    """The server in this process. Gives its port, and all that it told the person."""
    told = []
    bench = Bench(cell, cell.watched(""), moved, moved.clock)
    talk = Conversation(bench, PoseLanguage(pose_format), told.append, **options)
    with Listener(Endpoint.checked("127.0.0.1", 0), talk.answer, told.append) as listener:
        yield listener.server_address[1], told


@contextmanager
def listen_command(*options):
    """The command in a process of its own. Gives that, and its port."""
    with start("listen", "--host", "127.0.0.1", "--port", 0, *options) as process:
        try:
            ready = process.stdout.readline().decode()
            assert ready.startswith("ready"), ready
            yield process, int(ready.split()[-1])
        finally:
            process.kill()
