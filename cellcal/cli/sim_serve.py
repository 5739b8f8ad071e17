import logging
import sys
import time
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Annotated

import typer

from cellcal.cli.options import Json, Outcome, Verbose
from cellcal.cli.sim_options import (
    Arm,
    CellMount,
    Description,
    Example,
    Faults,
    Seed,
    chosen_example,
)
from cellcal.logs import logging_to_terminal
from cellcal.sim import catalogue


def sim_serve(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="A new folder, or a cell served before.")
    ],
    host: Annotated[
        str, typer.Option(metavar="127.0.0.N", help="The loopback address to serve on.")
    ],
    seed: Seed = 0,
    mount: CellMount = None,
    example: Example = None,
    description: Description = None,
    faults: Faults = None,
    arm: Arm = "ordinary",
    time_scale: Annotated[
        float,
        typer.Option(
            min=0.1, max=1000, metavar="N", help="Run up to N times faster than real time."
        ),
    ] = 1.0,
    json: Json = False,
    verbose: Verbose = False,
) -> Outcome:
    """Serve a simulated cell over the real protocols.

    It runs until Ctrl-C. Use the cell from another terminal, as you would a real one.
    """
    from cellcal import session
    from cellcal.result import Result
    from cellcal.sim.servers.cell import serve_cell
    from cellcal.sim.servers.loopback import require_loopback
    from cellcal.sim.world import Fault

    kind = chosen_example(example, mount, description)
    planned = [Fault(*catalogue.parse(text)) for text in faults or []]
    if description:
        require_loopback(host)
        _, laid_out = session.simulated_copy(description, folder, seed, arm_kind=arm)
        print(laid_out.message, file=sys.stderr)
    with (
        suppress(KeyboardInterrupt),
        # This terminal stands for the pendant, which shows why the arm has stopped.
        nullcontext() if verbose else logging_to_terminal(logging.WARNING),
        serve_cell(folder, host, seed, time_scale, kind, planned, arm) as served,
    ):
        # Scripts wait for this line.
        print(f"ready: {served.cell.folder} is served on {host}", file=sys.stdout, flush=True)
        print("Use that folder from another terminal. Ctrl-C stops serving.", file=sys.stderr)
        while True:
            time.sleep(3600)
    return Result(simulated=True, outcome="The servers have stopped.")
