"""`cellcal demo`, installed outside the checkout: from a built wheel, and from a git URL."""

import json
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).parents[1]


def demo_verdict(scratch, name, source):
    venv.create(scratch / name, with_pip=True)
    tools = scratch / name / "bin"
    subprocess.run([tools / "pip", "install", "--quiet", source], check=True, capture_output=True)
    done = subprocess.run([tools / "cellcal", "demo", "--json"], cwd=scratch, capture_output=True)
    verdict = json.loads(done.stdout)["verdict"]
    print(f"From {name}: {verdict}")
    return verdict


def main():
    with tempfile.TemporaryDirectory() as folder:
        scratch, url = Path(folder), f"git+{ROOT.as_uri()}"
        # Users have modules by these names, which must not be mistaken for ours.
        for name in ("sim", "drivers", "procedures"):
            (scratch / f"{name}.py").write_text("raise SystemExit('the wrong module')")
        build = [sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", scratch, url]
        subprocess.run(build, check=True, capture_output=True)
        sources = {"wheel": next(scratch.glob("*.whl")), "git": url}
        verdicts = [demo_verdict(scratch, name, source) for name, source in sources.items()]
    return 0 if verdicts == ["pass", "pass"] else 1


if __name__ == "__main__":
    sys.exit(main())
