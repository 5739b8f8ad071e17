"""OpenCV's own V4L2 backend, against a stand-in for the kernel that only a new process can load."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.device_bench import build_native


@pytest.mark.skipif(
    not Path("/usr/include/linux/videodev2.h").exists(), reason="needs Linux and its headers"
)
def test_the_v4l2_cases_pass(tmp_path):
    library = build_native(
        "cc", "v4l2_stand_in.c", tmp_path / "v4l2.so", "-shared", "-fPIC", "-ldl"
    )
    device = tmp_path / "video0"
    device.write_bytes(bytes(4 * 1280 * 720 * 2))
    cases = Path(__file__).with_name("v4l2_cases.py")
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", cases],
        env=os.environ | {"LD_PRELOAD": str(library), "V4L2_STAND_IN": str(device)},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stdout + done.stderr
