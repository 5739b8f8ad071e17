"""Commands and served cells in processes of their own, as a user has them."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager

from cellcal.formats.images import read_image
from cellcal.records.cell import Cell
from cellcal.records.run import Run
from tests.ur_support import Remote


def start(*arguments, **options):
    command = [sys.executable, "-m", "cellcal", *map(str, arguments)]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    return subprocess.Popen(command, **pipes | options)


def outcome(process):
    """All of standard output must be one JSON object."""
    result = json.loads(process.communicate(timeout=900)[0])
    assert process.returncode == result["exit_code"]
    return result


def command(*arguments):
    return outcome(start(*arguments, "--json"))


def own_host():
    return f"127.0.4.{1 + os.getpid() % 250}"


@contextmanager
def sim_serve(folder, *options):
    """Its log is left to be seen, since only that gives the cause of a protective stop."""
    with start("sim", "serve", folder, "--host", own_host(), *options, stderr=None) as server:
        try:
            assert server.stdout.readline().startswith(b"ready")
            yield server
        finally:
            server.terminate()


@contextmanager
def provokable(folder, time_scale, seed=0):
    """The same servers, as `served` in a process that runs the lines sent to it."""
    with Remote() as remote:
        remote("from cellcal.sim.servers.cell import serve_cell")
        remote(
            "served = running.enter_context(serve_cell(*how))",
            how=(folder, own_host(), seed, time_scale),
        )
        yield remote


def open_every_record(folder):
    """Raises if anything in the cell cannot be read."""
    cell = Cell(folder)
    cell.approval()
    cell.unfinished_run()
    if active := cell.active_run():
        assert active.read_result().verdict == "pass"
    for run in map(Run, folder.glob("runs/[!.]*")):
        for sample in run.samples:
            if sample.image:
                read_image(run.folder / sample.image)
        if run.has_plan:
            run.read_plan()
        if (run.folder / "result.json").exists():
            run.read_result()
