"""The page in real Chromium: how soon it is ready and redraws, and how soon it stops a served arm.

Stops are timed from before the click or the closing, until an outside client sees the arm still.
Meanwhile other clients keep the server busy, which must not starve the controller's watchdog.
"""

import statistics
import sys
import tempfile
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cellcal import geometry as g
from cellcal.records.cell import Cell
from cellcal.records.history import to_line
from cellcal.result.history import Entry
from cellcal.sim.folder import create_demo_cell
from tests.browser_support import chromium, person_at
from tests.page_support import Tab, ui
from tests.released_cells import released_cell
from tests.served_support import own_host, sim_serve
from tests.ur_support import Observer, wait_until

READY_S, REDRAW_S = 3.0, 0.5
STOPS = {
    "Stop": (0.5, "stopped", lambda page: page.evaluate("document.getElementById('stop').click()")),
    "closing the tab": (2.0, "page-silent", lambda page: page.close()),
}
RUNS = 1000
MOVING, STILL = 0.02, 0.001  # m/s
CLIENTS = 4
# Times in the page, in seconds from the start of loading or from an edit, until all is drawn.
READY = """() => new Promise((resolve) => {
    const find = (selector) => document.querySelector(selector);
    const isReady = () => find("h1") && (find("#plot")?.naturalWidth || find("canvas").width > 300);
    const look = () => isReady() ? resolve(performance.now() / 1000) : setTimeout(look, 10);
    look();
})"""
EDIT = """(input, value) => new Promise((resolve) => {
    const start = performance.now();
    addEventListener("drawn", () => resolve((performance.now() - start) / 1000), { once: true });
    input.value = value;
    input.dispatchEvent(new Event("input", { bubbles: true }));
})"""


def with_many_runs(folder):
    """Each night's check has its folder and its line of history."""
    cell = released_cell(folder)
    calibration, now = cell.active_run().folder.name, datetime.now(UTC).replace(microsecond=0)
    checked = max(cell.folder.glob("runs/*-check"))
    with (cell.folder / "history.jsonl").open("a", encoding="utf-8") as history:
        for night in range(RUNS, 0, -1):
            when = now - timedelta(days=night + 30)
            run = checked.with_name(f"{when:%Y%m%dT%H%M%SZ}-check")
            run.mkdir()
            for file in filter(Path.is_file, checked.iterdir()):
                (run / file.name).hardlink_to(file)
            found = {"verdict": "pass", "worst_mm": 0.05, "limit_mm": 0.25}
            entry = Entry(time=when, kind="check", run=run.name, calibration=calibration, **found)
            history.write(to_line(entry))
    return cell.folder


def reported(what, seconds, limit):
    median, most = statistics.median(seconds), max(seconds)
    print(f"{what}: median {median:.2f} s, at most {most:.2f} s of {len(seconds)}", flush=True)
    return most <= limit


def wait_for_control(page):
    """Until the tab that was closed before counts as gone, a banner says that it is in control."""
    page.evaluate(READY)
    page.wait_for_timeout(500)
    page.locator("#banner").wait_for(state="hidden")


def opening_and_editing(browser, name, folder, repeats):
    with ui(folder) as url:
        ready = []
        for _ in range(repeats):
            with person_at(browser, url) as person:
                ready.append(person.page.evaluate(READY))
        yield reported(f"{name}, ready", ready, READY_S)
        with person_at(browser, f"{url}#describe") as person:
            wait_for_control(person.page)
            tip = person.main.get_by_label("Tip (mm), X").first
            redrawn = [tip.evaluate(EDIT, (n + 1) / 10) for n in range(repeats)]
        yield reported(f"{name}, an edit redrawn", redrawn, REDRAW_S)


@contextmanager
def kept_busy(url):
    """Gives a list that grows by one with each of the costliest requests that is answered."""
    is_over, answered = threading.Event(), []

    def ask():
        while not is_over.is_set():
            answered.extend(Tab(url).get(path) for path in ("settings", "picture", "cell"))

    clients = [threading.Thread(target=ask) for _ in range(CLIENTS)]
    for client in clients:
        client.start()
    try:
        yield answered
    finally:
        is_over.set()
        for client in clients:
            client.join()


def stopping(browser, url, observer, how):
    """The speed before, the time until the arm is still, and the codes that the job ended with."""
    with person_at(browser, f"{url}#calibrate") as person:
        wait_for_control(person.page)
        person.press("Start afresh" if Tab(url).get("cell")["unfinished"] else "Show me the motion")
        person.approve("Scout,")
        wait_until(lambda: observer.speed() > MOVING, 120)
        speed, asked_at = observer.speed(), observer("recorded[-1][0]")
        how(person.page)
        wait_until(lambda: observer("recorded[-1][0]") > asked_at + 2.5, 60)
    findings = Tab(url).result()["findings"]
    times, *_, speeds = observer.trace()
    moving = (speeds[:, :3] ** 2).sum(axis=1) > STILL**2
    return speed, times[moving][-1] - asked_at, {finding["code"] for finding in findings}


def scout_under_load(browser, url):
    with person_at(browser, f"{url}#calibrate") as person:
        wait_for_control(person.page)
        person.press("Start afresh")
        person.approve("Scout,")
        with kept_busy(url) as answered:
            ending = person.main.get_by_text("Scouting the tip").or_(
                person.main.locator(".verdict")
            )
            said = ending.first.inner_text()
        person.page.keyboard.press("Escape")
    print(f"The scout's views beside {len(answered)} requests ended with: {said}", flush=True)
    return said.startswith("Scouting the tip")


def main(repeats=5):
    met = []
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        cells = {
            "a new cell": create_demo_cell(Path(scratch, "new"), 0, "gripper").folder,
            f"a cell with {RUNS} runs": with_many_runs(Path(scratch)),
        }
        for name, folder in cells.items():
            met += opening_and_editing(browser, name, folder, repeats)
        folder = Path(scratch, "served")
        with sim_serve(folder), Observer(own_host()) as observer, ui(folder) as url:
            for name, (limit, code, how) in STOPS.items():
                for _ in range(repeats):
                    speed, seconds, codes = stopping(browser, url, observer, how)
                    print(f"{name} at {speed / g.MM:.0f} mm/s: still after {seconds:.2f} s", codes)
                    met.append(seconds <= limit and code in codes)
            met.append(scout_under_load(browser, url) and bool(Cell(folder).unfinished_run()))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
