"""The long run of the readers' fuzz, whose rules are in tests/fuzzing.py.

Arguments: cases, first seed.
"""

import sys
import tempfile
import time
import warnings
from collections import Counter
from pathlib import Path

from tests.fuzzing import KINDS, fuzz


def main(cases=70_000, first=1000):
    warnings.simplefilter("error", RuntimeWarning)
    counts, faults, slowest = Counter(), [], 0.0
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(first, first + cases):
            start = time.process_time()
            count, fault = fuzz(Path(folder), [seed])
            slowest = max(slowest, time.process_time() - start)
            counts, faults = counts + count, faults + fault
    print("| Damage | Refused | Read | Faults |\n|---|---|---|---|")
    for kind in KINDS:
        wrong = sum(fault[1] == kind for fault in faults)
        print(f"| {kind} | {counts[kind, 'refused']} | {counts[kind, 'read']} | {wrong} |")
    print(f"\nThe slowest case took {slowest:.2f} s of CPU time.")
    for seed, kind, found, _ in faults[:20]:
        print(f"Seed {seed}, {kind}: {found!r}")
    return 1 if faults or slowest > 2 else 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
