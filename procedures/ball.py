"""Touch a ball in five places, aiming better after each contact."""

from dataclasses import replace

import numpy as np

from cellcal import geometry as g
from cellcal.arrays import Array
from cellcal.errors import DeviceFault
from cellcal.plan.fixtures import Target
from cellcal.plan.probing import WIDE, Visit
from cellcal.procedures.engine import Engine
from cellcal.procedures.evaluate import arm_poses
from cellcal.records.journal import Sample, Stage
from cellcal.solve.cell import RADIUS_SIGMA, ball_blocks
from cellcal.solve.estimator import fit
from cellcal.solve.readings.touches import Contacts


def touch_ball(
    engine: Engine,
    stage: Stage,
    name: str,
    target: Target,
    spread: float = WIDE,
    first_doubt: float = 0.0,
) -> Array | None:
    """From a hover over the target, and back. Gives the ball's centre, or None if it was not found.

    With `first_doubt`, the touch on the pole starts from that much farther off.
    """
    gate = engine.gate
    visit = Visit(gate.scene, gate.joints, target)
    pole, *sides = visit.normals(spread)
    contacts: list[Sample] = []
    last = None

    def touch(normal: Array, doubt: float) -> bool:
        nonlocal visit, last
        aimed = replace(visit, target=replace(visit.target, doubt=doubt))
        gate.edge(aimed.approach(last, normal), aimed.target)
        sample, last = engine.touch(stage, name, aimed.pressed(normal), aimed.target), normal
        if sample.kind == "contact":
            contacts.append(sample)
            visit = replace(visit, target=visit.target.at(_centre(engine, visit, target, contacts)))
        return sample.kind == "contact"

    found = touch(pole, max(target.doubt, first_doubt))
    # A pole far from where it was expected leaves the sides unknown, so they are not risked.
    if found and np.linalg.norm(visit.target.centre - target.centre) < target.doubt:
        missed = [normal for normal in sides if not touch(normal, target.doubt)]
        # A side that lay too far away is within reach once the one opposite has been touched.
        if len(missed) <= 2:
            for normal in missed:
                gate.edge(visit.approach(last, pole), visit.target)
                last = pole
                touch(normal, target.doubt)
    gate.edge(visit.leave(), visit.target)
    return visit.target.centre if len(contacts) == 1 + len(sides) else None


def touch_reference(
    engine: Engine, stage: Stage, name: str, target: Target, spread: float = WIDE
) -> Array:
    """The same for the reference ball, which must be there."""
    centre = touch_ball(engine, stage, name, target, spread)
    if centre is None:
        raise DeviceFault(
            "no-contact",
            f"The probe made no contact within {target.doubt / g.MM:.1f} mm of where the "
            "reference ball should be. Deflect the stylus by hand to check the probe. Then check "
            "the tool's tip_mm, and teach `reference` again with the tip 5 mm above the top of "
            "the ball.",
        )
    return centre


def _centre(engine: Engine, visit: Visit, expected: Target, contacts: list[Sample]) -> Array:
    blocks = ball_blocks(visit.scene.tip, expected.centre, visit.contact_radius)
    model = {
        "tip": blocks["tip"].fixed(),
        "ball": blocks["ball"].believed(expected.doubt),
        "radius": blocks["radius"].believed(RADIUS_SIGMA),
    }
    return fit(model, [Contacts(arm_poses(engine.run, contacts))], noise="hold").values["ball"]
