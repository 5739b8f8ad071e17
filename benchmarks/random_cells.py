"""Whole jobs in random cells, of every arm model, mount and kind of tool.

Each is `cellcal demo --from` a random cell.toml: laid out, scouted, planned, driven through the
gate and judged, with rendered images, while the simulator watches its own shapes. In every third
cell the tool is bent or the camera slips in the course of the job, by 0.7 to 2 times the tolerance.

Arguments: cells, first number, seed.
"""

import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tomlkit

from benchmarks.cell_generator import MOUNTS, TOOLS, random_settings
from cellcal.model.arm_model import MODELS
from tests.support import cellcal, errors

NAMES = sorted(MODELS)
# A refusal must have one of these, which name what stands in the way.
CAUSES = {
    "must stay free": "an obstacle",
    "too near the shoulder singularity": "a singularity",
    "too near the elbow singularity": "a singularity",
    "too near the wrist singularity": "a singularity",
    "check the envelopes": "the arm's own links",
    "folds the wrist": "the arm's own links",
    "outside its range": "a joint's range",
    "out of reach": "reach",
    "cannot reach": "reach",
    "no free place": "no free table",
    "no room to hold the tool": "no room above the work",
    "inside": "a contradiction",
}


@dataclass(frozen=True)
class Case:
    model: str
    mount: str
    tool: str
    settings: dict
    faults: list

    @classmethod
    def numbered(cls, number, seed=0):
        """Twelve rounds through the models hold every combination of model, mount and tool."""
        rounds, index = divmod(number, len(NAMES))
        mount = MOUNTS[(index + rounds) % len(MOUNTS)]
        tool = TOOLS[(index + rounds // len(MOUNTS)) % len(TOOLS)]
        random = np.random.default_rng([seed, number])
        settings = random_settings(MODELS[NAMES[index]], mount, tool, random)
        faults = [_random_fault(settings, random)] if random.random() < 1 / 3 else []
        return cls(NAMES[index], mount, tool, settings, faults)

    def run(self, folder, seed):
        description = folder / "cell.toml"
        description.write_text(tomlkit.dumps(self.settings), encoding="utf-8")
        options = [word for fault in self.faults for word in ("--fault", fault)]
        return cellcal("demo", folder / "cell", "--from", description, "--seed", seed, *options)


def _random_fault(settings, random):
    miss = settings["tolerance_mm"] * random.uniform(0.7, 2)
    has_tip = any("tip_mm" in tool for tool in settings["tools"].values())
    if "camera" in settings and (not has_tip or random.random() < 0.5):
        distance = settings.get("test", {}).get("view_mm", 300)
        return f"camera-slip={np.degrees(miss / distance):.3f}"
    return f"tcp-offset={miss:.2f}"


def true_error(result):
    """The worst miss at the stations or, with none, the TCP's error. In mm."""
    truth = result.get("truth", {})
    return truth.get("worst_miss_mm", truth.get("tcp_error_mm", np.nan))


def outcome_of(case, result):
    message = errors(result)
    if "simulated-incident" in (finding["code"] for finding in result["findings"]):
        return "INCIDENT"
    if result["verdict"] == "pass" and not true_error(result) <= case.settings["tolerance_mm"]:
        return "FALSE PASS"
    if result["verdict"] in ("pass", "unproven", "fail"):
        return (
            "camera solved"
            if result["exit_code"] == 0 and "tcp" not in result
            else result["verdict"]
        )
    if result["exit_code"] not in (2, 3):
        return "FAULT"
    cause = next((cause for words, cause in CAUSES.items() if words in message), None)
    if cause is None:
        return "UNNAMED CAUSE"
    return f"{_when_refused(result)}: {cause}"


def _when_refused(result):
    if "run_dir" not in result:
        return "refused before any motion"
    has_plan = Path(result["run_dir"], "plan.json").exists()
    return "refused in the job" if has_plan else "refused after the scout"


def main(count=200, first=0, seed=0):
    outcomes, refused, tried = Counter(), Counter(), Counter()
    for number in range(first, first + count):
        case = Case.numbered(number, seed)
        with tempfile.TemporaryDirectory() as folder:
            result = case.run(Path(folder), number)
            outcome = outcome_of(case, result)
        outcomes[outcome, bool(case.faults)] += 1
        tried.update([case.model, case.mount, case.tool])
        if outcome.startswith("refused"):
            refused.update([case.model, case.mount, case.tool])
        share = true_error(result) / case.settings["tolerance_mm"]
        print(
            f"{number} {case.model} {case.mount} {case.tool} {case.faults}: {outcome}, true error "
            f"{share:.2f} of the tolerance. {(errors(result) or result.get('reason') or '')[:300]}",
            flush=True,
        )
    kinds = sorted({outcome for outcome, _ in outcomes})
    print("| Outcome | Sound cells | Cells with a fault |\n|---|---|---|")
    for kind in kinds:
        print(f"| {kind} | {outcomes[kind, False]} | {outcomes[kind, True]} |")
    print("Refused:", ", ".join(f"{key} {refused[key]} of {tried[key]}" for key in sorted(tried)))
    return int(any(kind.isupper() for kind in kinds))


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
