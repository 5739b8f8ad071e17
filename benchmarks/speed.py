"""Wall time and peak memory of whole processes, as a user meets them. Use a quiet Unix machine.

`cellcal solve handeye`, fitting link errors too, and a plain OpenCV script take turns on the same
rendered PNG files. Each time is the median of the runs. The long recordings are ten links to each
of the distinct images, which are read and detected afresh; the 5 MP one is run once. `make_plan`
is timed within this process, on the demo cell.

Arguments: runs, seed, distinct views.
"""

import compileall
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks import synthetic
from benchmarks.scouting import scouted_demo
from cellcal.motion.planner import make_plan

CELLCAL = (sys.executable, "-m", "cellcal")
BOARD = "charuco:13x9:20:15:DICT_5X5_250"
SMALL, LARGE = (1280, 720), (2592, 1944)
TIMES = 10
# A child starts with its parent's peak memory, so a small process in between does the measuring.
STOPWATCH = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(time.perf_counter() - start, peak * (1 if sys.platform == "darwin" else 1024) / 1e6)
"""


def measure(command):
    """Seconds and megabytes."""
    timed = [sys.executable, "-c", STOPWATCH, *map(str, command)]
    return np.array(subprocess.check_output(timed, text=True).split(), dtype=float)


def write_recordings(folder, size, seed, views):
    """Two folders of images with their poses: the distinct views, and ten times as many."""
    random = np.random.default_rng([seed, 4])
    world = synthetic.make_world(seed, 0.05 * synthetic.MM, sag=True, size=size)
    recording = synthetic.record_views(world, "eye-in-hand", random, views)
    flanges = recording.arm.base_T_flange
    turns = Rotation.from_matrix(flanges[:, :3, :3]).as_rotvec()
    table = np.hstack([flanges[:, :3, 3], turns, recording.arm.joints])
    short, long = folder / "short", folder / "long"
    for place, times in ((short, 1), (long, TIMES)):
        place.mkdir(parents=True)
        rows, header = np.tile(table, (times, 1)), "x,y,z,rx,ry,rz,q1,q2,q3,q4,q5,q6"
        np.savetxt(place / "poses.csv", rows, delimiter=",", header=header, comments="")
    for number, image in enumerate(recording.rendered(random)):
        cv2.imwrite(str(original := short / f"{number:04}.png"), image)
        for again in range(number, TIMES * views, views):
            (long / f"{again:04}.png").hardlink_to(original)
    return short, long


def ours(folder):
    files = "--poses", folder / "poses.csv", "--images", folder
    cell = "--board", BOARD, "--mount", "eye-in-hand", "--robot", "ur5e"
    return *CELLCAL, "solve", "handeye", *files, *cell


def theirs(folder):
    script = Path(__file__).with_name("opencv_script.py")
    # Without -P, the script's neighbours could shadow the modules that it imports.
    return sys.executable, "-P", script, folder / "poses.csv", *sorted(folder.glob("*.png"))


def planning_time(seed):
    scene, coarse = scouted_demo(seed)
    start = time.perf_counter()
    make_plan(scene, coarse)
    return time.perf_counter() - start


def main(runs=5, seed=0, views=25):
    # As pip does when it installs, and as OpenCV and numpy are.
    compileall.compile_dir(Path(__file__).parents[1] / "cellcal", quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        short, long = write_recordings(Path(folder, "small"), SMALL, seed, views)
        commands = theirs(short), ours(short), theirs(long), ours(long), (*CELLCAL, "--help")
        turns = [[measure(command) for command in commands] for _ in range(runs)]
        peer, few, long_peer, many, helping = np.median(turns, axis=0)
        large = measure(ours(write_recordings(Path(folder, "large"), LARGE, seed, views)[1]))
    planning = np.median([planning_time(seed) for _ in range(runs)])

    ratio, growth, count = few[0] / peer[0], many[0] / few[0], TIMES * views
    long_ratio = many[0] / long_peer[0]
    rows = [
        (f"OpenCV script, {views} views", peer, "", True),
        (f"solve handeye, {views} views", few, f"{ratio:.2f} times, at most 2.5", ratio <= 2.5),
        (f"OpenCV script, {count} views (links)", long_peer, "", True),
        (
            f"solve handeye, {count}",
            many,
            f"{long_ratio:.2f} times, at most 1.5",
            long_ratio <= 1.5,
        ),
        (f"The same, over {views}", many, f"{growth:.1f} times, at most {TIMES}", growth <= TIMES),
        (f"{count} views of 5 MP (links)", large, "under 1000 MB", large[1] < 1000),
        ("make_plan", (planning, None), "under 5 s", planning < 5),
        ("cellcal --help", helping, "under 0.3 s", helping[0] < 0.3),
    ]
    print("| Job | Seconds | Peak MB | Target |\n|---|---|---|---|")
    for job, (seconds, peak), target, met in rows:
        memory = f"{peak:.0f}" if peak else ""
        print(f"| {job} | {seconds:.2f} | {memory} | {target}{'' if met else ': **missed**'} |")
    return 0 if all(met for *_, met in rows) else 1


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
