"""`kill -9` at random moments of a calibration. Do the records open, and does --resume pass?

Each moment is drawn evenly over the wall time of a whole run, counted from its first approval.
Every second cell has an active calibration already, which must stay whole.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from cellcal.cli.demo import truth_about
from cellcal.records.cell import Cell
from cellcal.result import Result
from cellcal.sim.folder import create_demo_cell
from tests.served_support import command, open_every_record, sim_serve, start
from tests.support import errors
from tests.ur_support import wait_until


def run_for(folder, seconds):
    """Kill a calibration after this long. Gives how long it lived, and whether it was killed."""
    with start("calibrate", "--cell", folder, "--yes") as process:
        wait_until((folder / "unfinished.json").exists, 120)
        began = time.monotonic()
        try:
            process.wait(seconds)
        except subprocess.TimeoutExpired:
            process.kill()
        return time.monotonic() - began, process.wait() < 0


def trial(folder, seconds, served):
    with sim_serve(folder, "--time-scale", 50) if served else nullcontext():
        lived, killed = run_for(folder, seconds)
        open_every_record(folder)
        run = Cell(folder).unfinished_run()
        if not (killed and run):
            return lived, None
        stage = run.samples[-1].stage if run.samples else "start"
        time.sleep(served)  # for the controller to end the script
        result = command("calibrate", "--cell", folder, "--yes", "--resume")
    open_every_record(folder)
    truth = truth_about(Cell(folder), Result.model_validate(result))
    miss = f"true miss {truth.worst_miss_mm:.3f} mm" if truth else ""
    print(
        f"killed at {lived:.1f} s in {stage}: {result['verdict']} {miss} {errors(result)}",
        flush=True,
    )
    return lived, result["verdict"]


def campaign(count, served, random):
    verdicts = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        calibrated = create_demo_cell(Path(scratch, "calibrated"), 0).folder
        whole, _ = trial(calibrated, None, served)
        while verdicts.total() < count:
            folder = Path(scratch, "cell")
            if verdicts.total() % 2:
                shutil.copytree(calibrated, folder)
            else:
                create_demo_cell(folder, int(random.integers(1e6)))
            _, verdict = trial(folder, random.uniform(0, whole), served)
            verdicts.update([verdict] if verdict else [])
            shutil.rmtree(folder)
    print(f"{'Served' if served else 'In process'}: every record opened. Resumed: {dict(verdicts)}")
    return verdicts


def main(in_process=45, served=5, seed=0):
    random, verdicts = np.random.default_rng(seed), Counter()
    for count, is_served in ((in_process, False), (served, True)):
        if count:
            verdicts += campaign(count, is_served, random)
    return 0 if verdicts["pass"] >= 0.9 * verdicts.total() else 1


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
