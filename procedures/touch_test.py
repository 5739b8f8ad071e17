"""The five-point touch test: view each tile, then touch its ball where the camera puts it."""

from collections.abc import Mapping

import numpy as np

from cellcal.plan.fixtures import tile_target
from cellcal.plan.routes import Tour
from cellcal.plan.stations import TILE_DOUBT
from cellcal.procedures.ball import check_probe, touch_tile
from cellcal.procedures.engine import Engine
from cellcal.procedures.evaluate import counts_against, judge_run, sight_station
from cellcal.result import Finding, Result
from cellcal.solve.calibration import Calibration


def touch_test(engine: Engine, stations: Mapping[str, Tour], fitted: Result) -> Result:
    calibration, gate = Calibration.from_result(fitted), engine.gate
    for name in engine.counted("Touch test", list(stations)):
        # On resuming, a pass is measured again, as the cell may have changed. Nothing else is.
        if counts_against(engine.run, calibration, name):
            continue
        view, hover = stations[name].stops
        gate.travel(view.route_rad)
        sighting = sight_station(engine.run, calibration, engine.view("test", name))
        if isinstance(sighting, Finding):
            gate.travel(np.vstack([view.route_rad[-2::-1], engine.run.taught.park]))
            continue
        gate.travel(hover.route_rad)
        found = touch_tile(
            engine, name, tile_target(engine.config, name, sighting.base_T_tile, TILE_DOUBT)
        )
        gate.travel(stations[name].home_rad)
        if not found:
            # That is a failed test if the probe is alive, and a device fault if it is not.
            check_probe(engine, name)
    return judge_run(engine.run, fitted)
