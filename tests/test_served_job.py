"""A shortened job through the real drivers, against `sim serve`."""

import signal

import numpy as np

from cellcal.cli.demo import truth_about
from cellcal.records.cell import Cell
from cellcal.result import Result
from tests.served_support import command, open_every_record, own_host, sim_serve, start
from tests.support import codes, errors
from tests.ur_support import Observer, wait_until


def test_a_job_that_is_killed_and_resumed_passes_within_the_speed_limit(tmp_path):
    folder = tmp_path / "cell"
    calibrate = "calibrate", "--cell", folder, "--yes"
    with (
        sim_serve(folder, "--seed", 4, "--time-scale", 50) as server,
        Observer(own_host()) as observer,
    ):
        cell = Cell(folder).with_settings({"plan.views": 10, "plan.orientations": 4})
        assert command("doctor", "--cell", folder)["exit_code"] == 0

        with start(*calibrate) as first:
            wait_until(cell.unfinished_run, 60)
            assert codes(command(*calibrate)) == ["cell-busy"]
            wait_until(lambda: first.poll() is not None or b'"tcp"' in journal(cell), 300)
            first.kill()
        open_every_record(folder)
        wait_until(lambda: command("doctor", "--cell", folder)["exit_code"] == 0, 60)
        result = command(*calibrate, "--resume")

        assert result["verdict"] == "pass", errors(result)
        assert result["simulated"]
        assert truth_about(cell, Result.model_validate(result)).worst_miss_mm < 0.4
        assert 0.1 < np.linalg.norm(observer.trace()[4][:, :3], axis=1).max() <= 0.25
        server.send_signal(signal.SIGTERM)
        assert server.wait(30) == 0


def journal(cell):
    return (cell.unfinished_run().folder / "journal.jsonl").read_bytes()
