"""Input past each stated limit must be refused within 2 s and 1 GB. Use a Unix machine.

Each case is a whole process. The time is its CPU time, which a busy machine disturbs less.
"""

import json
import struct
import subprocess
import sys
import tempfile
import zipfile
import zlib
from pathlib import Path

# A child starts with its parent's peak memory, so a small process in between does the measuring.
MEASURE = """
import resource, subprocess, sys
done = subprocess.run(sys.argv[1:], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
print(done.stdout)
"""
HEADER, ROW = (
    "x,y,z,rx,ry,rz\n",
    "0.412345678,-0.112345678,0.312345678,2.918912345,0.73405,0.58070\n",
)
SIX = HEADER + "".join(f"0.4,0,0.{n},{n % 2},{n % 3},0\n" for n in range(6))
TEXTS = {
    "a file of 21 MB": ("p.csv", HEADER + ROW * 330_000),
    "50,001 rows": ("p.csv", HEADER + ROW * 50_001),
    "50,001 bare rows": ("p.txt", ROW * 50_001),
    "290,000 bare rows": ("p.txt", "1 2 3 4\n" * 290_000),
    "19 million empty lines": ("p.csv", "\n" * 19_000_000 + "1"),
    "a line of 19 MB": ("p.csv", "," * 19_000_000),
    "9 million cells": ("p.csv", ("1 " * 45_000 + "\n") * 200),
    "50,001 URScript poses": ("p.script", f"p[{ROW.strip()}]\n" * 50_001),
    "50,001 KUKA poses": (
        "p.dat",
        "DECL E6POS XP1={X 400,Y -100,Z 300,A 30,B -20,C 170}\n" * 50_001,
    ),
    "YAML nested 4 million deep": ("p.yaml", "[" * 4_000_000),
    "XML nested a million deep": ("p.xml", "<a>" * 1_000_000),
    "YAML of 4 million values": ("p.yaml", "[" + "1," * 4_000_000 + "]"),
    "XML of 4 million values": ("p.xml", "<a>" + "1 " * 4_000_000 + "</a>"),
    "YAML aliases": (
        "p.yaml",
        "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)),
    ),
}


def png_header(side):
    def chunk(kind, body):
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0))
    return (
        b"\x89PNG\r\n\x1a\n"
        + header
        + chunk(b"IDAT", zlib.compress(bytes(99)))
        + chunk(b"IEND", b"")
    )


def cases(folder):
    for name, (file, text) in TEXTS.items():
        (folder / file).write_text(text)
        yield name, ("tcp", "--poses", folder / file)
    with (
        zipfile.ZipFile(folder / "p.npz", "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open("a.npy", "w") as member,
    ):
        for _ in range(200):
            member.write(bytes(1_000_000))
    yield "an archive of 200 MB of zeros", ("tcp", "--poses", folder / "p.npz")
    poses = "handeye", "--mount", "eye-in-hand", "--poses", folder / "p.csv"
    (folder / "p.csv").write_text(HEADER + ROW * 5001)
    yield "5,001 pose pairs", (*poses, "--target-poses", folder / "p.csv")
    (folder / "p.csv").write_text(SIX)
    (images := folder / "images").mkdir()
    for name, count, side in (
        ("66 megapixels", 6, 8125),
        ("10 gigapixels", 6, 100_000),
        ("2,001 images", 2001, 100),
    ):
        for number in range(count):
            (images / f"{number}.png").write_bytes(png_header(side))
        yield name, (*poses, "--images", images, "--board", "chessboard:9x6:25")
    for number in range(5001):
        (images / f"{number}.txt").write_text(ROW)
    yield "5,001 pose files", ("tcp", "--poses", images)


def main():
    print("| Input | Refused as | CPU seconds | Peak MB |\n|---|---|---|---|")
    missed = False
    with tempfile.TemporaryDirectory() as folder:
        for name, arguments in cases(Path(folder)):
            command = sys.executable, "-m", "cellcal", "solve", *map(str, arguments), "--json"
            said = subprocess.check_output([sys.executable, "-c", MEASURE, *command], text=True)
            used, _, printed = said.partition("\n")
            (seconds, peak), result = map(float, used.split()), json.loads(printed)
            met = result["exit_code"] == 2 and seconds < 2 and peak < 1e9
            missed |= not met
            code = result["findings"][0]["code"] + ("" if met else ": **missed**")
            print(f"| {name} | {code} | {seconds:.2f} | {peak / 1e6:.0f} |", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
