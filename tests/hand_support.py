"""A person who does what `record` asks for a TCP and a touch test, in a simulated world."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from cellcal import session
from cellcal.sim import physics

AIM = 0.15e-3  # one sigma of where they set the tip
POINT = np.array([0.5, 0.0, 0.05])
PLACES = {
    "near": (0.38, 0.0),
    "far": (0.60, 0.0),
    "left": (0.48, 0.2),
    "right": (0.48, -0.2),
    "max reach": (0.60, 0.2),
}
TIP_LEANS = [(0, 0, 0), (35, 0, 0), (-35, 0, 0), (0, 35, 0), (0, -35, 0), (0, 0, 60)]
TIP_LEANS += [(35, 0, 60), (-35, 0, 60)]
TEST_LEANS = [(0, 0, 0), (0, 20, 0), (20, 0, 45), (-20, 0, 0), (0, -20, 0)]


class Hand:
    """It is the operator of a `MovedByOthers` with a wrist camera, and sees the true world."""

    def __init__(self, moved):
        self.moved, self.told = moved, []
        self.slips = []  # for the next touches of the board: squares by which each is wrong
        self._upright = physics.reported_flange(moved.world.arm, moved.full_cell.taught.reference)

    def record(self, cell, subject, **options):
        def follow(progress):
            self.told.append(progress.text)
            if progress.text.endswith("is taken.") and subject == "hand-eye":
                self.moved.go_somewhere()

        moved = self.moved
        supplied = session.Supplied(arm=moved, camera=moved, clock=moved.clock, operator=self)
        return session.record(cell.folder, supplied, subject, show=follow, **options)

    def require_presence(self, reason):
        pass

    def progress(self, stage, done, total):
        pass

    def pose(self, name, instruction, feedback):
        step, _, station = name.partition(", ")
        if step.startswith("Pose"):
            self.set_tip(POINT, TIP_LEANS[int(step.split()[1]) - 1])
        elif step == "View":
            self.lay_and_view(PLACES[station])
        else:
            board, slip = self.moved.world.board, self.slips.pop(0) if self.slips else 0
            squares = np.array([1.0, 1.0]) if step == "Touch" else np.array(board.squares) - 1.0
            corner = physics.carry(board.base_T_plate, physics.printed(board, squares + slip))
            self.set_tip(corner, TEST_LEANS[list(PLACES).index(station)])

    def lay_and_view(self, place):
        """With the board's middle at this X and Y."""
        moved = self.moved
        board = moved.world.board
        middle = physics.carry(board.base_T_plate, physics.middle_of(board))
        shift = physics.rigid(np.append(place - middle[:2], 0), np.zeros(3))
        laid = replace(board, base_T_plate=shift @ board.base_T_plate)
        moved.world = moved.world.with_plate(board, laid)
        moved.go(moved.full_cell.taught.views[""])
        moved.go_somewhere()

    def set_tip(self, point, lean):
        moved = self.moved
        flange, tip = self._upright.copy(), moved.world.probe.tip
        flange[:3, :3] = Rotation.from_rotvec(lean, degrees=True).as_matrix() @ flange[:3, :3]
        wanted = point + moved.random.normal(0, AIM, 3)
        flange[:3, 3] = wanted - flange[:3, :3] @ tip
        moved.go(moved.full_cell.taught.reference)
        for _ in range(3):
            assert moved.reach(flange)
            flange[:3, 3] += wanted - physics.carry(moved.true_flange, tip)
