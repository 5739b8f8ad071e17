"""Touch a ball in five places, aiming better after each contact."""

from dataclasses import replace

import numpy as np

from cellcal import geometry as g
from cellcal.arrays import Array
from cellcal.errors import DeviceFault
from cellcal.plan.aiming import reach_one
from cellcal.plan.fixtures import Target, reference_target
from cellcal.plan.probing import NARROW, WIDE, Visit, over_reference
from cellcal.plan.stations import FIRST_DOUBT
from cellcal.plan.survey import REFERENCE_DOUBT
from cellcal.procedures.engine import Engine
from cellcal.procedures.evaluate import arm_poses
from cellcal.records.journal import Sample, Stage
from cellcal.solve.cell import RADIUS_SIGMA, ball_blocks
from cellcal.solve.estimator import fit
from cellcal.solve.readings.touches import Contacts


class Toucher:
    """Starts at a hover over the target. `centre` follows the contacts made so far."""

    def __init__(self, engine: Engine, stage: Stage, name: str, target: Target) -> None:
        self._engine, self._stage, self._name, self._expected = engine, stage, name, target
        self._last: Array | None = None
        self.visit = Visit(engine.gate.scene, engine.gate.joints, target)
        self.contacts: list[Sample] = []

    @property
    def centre(self) -> Array:
        return self.visit.target.centre

    def go_round_to(self, normal: Array, visit: Visit) -> None:
        self._engine.gate.edge(visit.approach(self._last, normal), visit.target)
        self._last = normal

    def touch(self, normal: Array, doubt: float | None = None) -> bool:
        aimed = replace(
            self.visit, target=replace(self.visit.target, doubt=doubt or self._expected.doubt)
        )
        self.go_round_to(normal, aimed)
        sample = self._engine.touch(self._stage, self._name, aimed.pressed(normal), aimed.target)
        if sample.kind == "contact":
            self.contacts.append(sample)
            self.visit = replace(self.visit, target=self.visit.target.at(self._fit_centre()))
        return sample.kind == "contact"

    def leave(self) -> None:
        self._engine.gate.edge(self.visit.leave(), self.visit.target)

    def _fit_centre(self) -> Array:
        blocks = ball_blocks(self.visit.scene.tip, self._expected.centre, self.visit.contact_radius)
        model = {
            "tip": blocks["tip"].fixed(),
            "ball": blocks["ball"].believed(self._expected.doubt),
            "radius": blocks["radius"].believed(RADIUS_SIGMA),
        }
        contacts = Contacts(arm_poses(self._engine.run, self.contacts))
        return fit(model, [contacts], noise="hold").values["ball"]


def touch_reference(
    engine: Engine,
    stage: Stage,
    name: str,
    centre: Array,
    doubt: float,
    spread: float = WIDE,
    touches: int | None = None,
) -> Toucher:
    """The reference ball must be there, so the first touch that finds nothing is a fault."""
    toucher = Toucher(engine, stage, name, reference_target(engine.config, centre, doubt))
    for normal in toucher.visit.normals(spread)[:touches]:
        if not toucher.touch(normal):
            raise DeviceFault(
                "no-contact",
                f"The probe made no contact, though it went {toucher.visit.press / g.MM:.1f} mm "
                "past where the reference ball should be. Deflect the stylus by hand to check the "
                "probe. If it works, teach `reference` again, with the tip 5 mm above the ball.",
            )
    toucher.leave()
    return toucher


def check_probe(engine: Engine, name: str) -> None:
    """From `park` and back: see the probe trip, once, on top of the reference ball."""
    scene, taught = engine.gate.scene, engine.run.taught
    upright = over_reference(scene, scene.chain.flange(taught.reference)[:3, :3])
    engine.go_to(reach_one(scene, upright, taught.reference))
    touch_reference(engine, "probe-check", name, scene.ball, REFERENCE_DOUBT, touches=1)
    engine.go_to(taught.park)


def search_reference(engine: Engine, stage: Stage, name: str) -> Array:
    """The reference ball's centre, where it is known no better than it was taught."""
    return touch_reference(
        engine, stage, name, engine.gate.scene.ball, REFERENCE_DOUBT, NARROW
    ).centre


def touch_tile(engine: Engine, station: str, target: Target) -> bool:
    """Whether a station's ball was found on all sides. It may not be where the camera puts it."""
    toucher = Toucher(engine, "test", station, target)
    pole, *sides = toucher.visit.normals(WIDE)
    # A pole far from where it was expected leaves the sides unknown, so they are not risked.
    if (
        toucher.touch(pole, FIRST_DOUBT)
        and np.linalg.norm(toucher.centre - target.centre) < target.doubt
    ):
        missed = [normal for normal in sides if not toucher.touch(normal)]
        # A side that lay too far away is within reach once the one opposite has been touched.
        for normal in missed if len(missed) <= 2 else []:
            toucher.go_round_to(pole, toucher.visit)
            toucher.touch(normal)
    toucher.leave()
    return len(toucher.contacts) > len(sides)
