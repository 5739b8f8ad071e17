"""The public API, and the examples of docs/reference/commands.md."""

import contextlib
import inspect
import re
import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import cv2
import numpy as np
import pytest

from cellcal import api
from cellcal import geometry as g
from cellcal.drivers.clock import RealClock
from cellcal.drivers.lock import lock_arm
from cellcal.estimate.corrected import Corrected
from cellcal.session import devices
from cellcal.sim.folder import create_demo_cell, simulated_devices
from tests.acme_support import HOST
from tests.pose_files import SAMPLES
from tests.released_cells import released_cell
from tests.support import Agreeable, resting_joints, write_poses
from tests.test_mistakes import BOARD, BOARDS, CAMERA, FLANGES, TIP, sized

PAGE = (Path(__file__).parents[2] / "docs/reference/commands.md").read_text(encoding="utf-8")
EXAMPLES = re.findall(r"```python\n(.*?)```", PAGE, re.S)
SOLVING, OPENCV, USING, OWN_DEVICES, OWN_OPERATOR = EXAMPLES


def run(example, **names):
    exec(example, names)
    return names


def as_opencv(flanges, boards):
    return {
        f"{part}_{name}": [pose[:3, columns].copy() for pose in poses]
        for name, poses in (("gripper2base", flanges), ("target2cam", boards))
        for part, columns in (("R", slice(3)), ("t", slice(3, 4)))
    }


def test_every_public_name_is_in_the_manual():
    assert [name for name in api.__all__ if not re.search(rf"\b{name}\b", PAGE)] == []


def test_importing_the_package_loads_nothing():
    script = "import sys, cellcal; assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_solving(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_poses(tmp_path / "poses.csv", FLANGES)
    write_poses(tmp_path / "target_poses.csv", BOARDS)
    pivots = g.pose_with_point_at(TIP, FLANGES[:, :3, :3], np.array([0.5, 0.1, 0.05]))
    Path("pivot.txt").write_text(SAMPLES["ur pendant"].text(pivots))
    names = run(SOLVING)
    assert names["result"].flange_T_camera.matrix_m == pytest.approx(CAMERA, abs=1e-3)
    assert names["tcp"] == pytest.approx(1000 * TIP, abs=1e-3)


@pytest.mark.parametrize("unit", [1, 1000])
def test_in_place_of_opencv(unit):
    arrays = as_opencv(sized(FLANGES, unit), sized(BOARDS, unit))
    names, (turn, shift) = run(OPENCV, **arrays), cv2.calibrateHandEye(**arrays, method=1)
    assert names["R_cam2gripper"] == pytest.approx(turn, abs=1e-3)
    assert names["t_cam2gripper"] == pytest.approx(shift, abs=1e-3 * unit)


def test_opencvs_call_takes_rotation_vectors_and_gives_no_wrong_number():
    arrays = as_opencv(FLANGES, BOARDS)
    vectors = {"R_target2cam": [cv2.Rodrigues(turn)[0] for turn in arrays["R_target2cam"]]}
    assert api.calibrateHandEye(**arrays | vectors)[0] == pytest.approx(CAMERA[:3, :3], abs=1e-3)
    with pytest.warns(UserWarning, match="Only 8 views"):
        api.calibrateHandEye(**as_opencv(FLANGES[:8], BOARDS[:8]))
    with pytest.raises(api.BadInput, match="t_gripper2base looks like millimetres"):
        api.calibrateHandEye(**as_opencv(sized(FLANGES, 1000), BOARDS))
    with pytest.raises(api.Refusal, match="inverted"):
        api.calibrateHandEye(**as_opencv(FLANGES, g.invert(BOARDS)))


@pytest.mark.parametrize(
    "poses",
    [[], 3.0, [[1, 2], [3]], np.full((6, 4, 4), np.nan), np.ones((6, 4, 4)), np.ones((6, 5)), None],
)
def test_what_is_no_list_of_poses_is_bad_input(poses):
    with pytest.raises(api.BadInput):
        api.solve_tcp(poses)
    with pytest.raises(api.BadInput):
        api.calibrateHandEye(poses, poses, poses, poses)


def test_a_point_in_either_camera_lands_in_the_base():
    on_wrist = api.solve_handeye(g.to_vector(FLANGES), BOARDS, mount="eye-in-hand")
    for flange in (FLANGES[3], g.to_vector(FLANGES[3])):
        found = api.camera_to_base(on_wrist, [BOARDS[3, :3, 3]] * 2, flange)
        assert found == pytest.approx(np.array([BOARD[:3, 3]] * 2), abs=1e-3)
    with pytest.raises(api.BadInput, match="give base_T_flange"):
        api.camera_to_base(on_wrist, [0, 0, 1])
    fixed = api.solve_handeye(g.invert(FLANGES), BOARDS, mount="eye-to-hand")
    assert api.camera_to_base(fixed, [0, 0, 0.3]) == pytest.approx(
        g.transform_point(CAMERA, 0.3 * g.Z_AXIS), abs=1e-3
    )


def test_using_a_calibration_and_verifying_it_with_ones_own_camera(calibrated, monkeypatch):
    monkeypatch.chdir(calibrated.folder.parent)
    cell = type(calibrated)(calibrated.folder.rename("my-cell"))
    names = run(USING)
    in_flange = g.transform_point(
        cell.active_run().read_result().flange_T_camera.matrix_m, np.array([0.02, -0.01, 0.35])
    )
    assert names["part_in_base"] == pytest.approx(
        [0.4, -0.1, 0.3] + in_flange * [1, -1, -1], abs=1e-5
    )

    # The example's clock and camera are the simulator's, whose own camera is withheld.
    world, images = simulated_devices(cell, Agreeable()), []
    monkeypatch.setattr(devices, "simulated_devices", lambda *_: replace(world, cameras={}))
    monkeypatch.setattr("time.monotonic", world.clock.now)
    monkeypatch.setattr("time.sleep", world.clock.sleep)

    def grab():
        images.append(world.cameras[""].frame(world.clock.now()).image)
        return images[-1]

    assert run(OWN_DEVICES, trigger_and_read_grey_image=grab)["result"].verdict == "pass"
    assert len(images) >= 5


def test_ones_own_arm_is_used_but_not_moved_unconfirmed_nor_in_a_simulated_cell(taught):
    world, before = simulated_devices(taught, Agreeable()), resting_joints(taught)
    own = {"arm": world.arm, "camera": world.cameras[""], "probe": world.probe}
    with pytest.raises(api.BadInput, match="simulated cell"):
        api.calibrate(taught.folder, **own)
    taught.with_settings({"simulated": False})
    result = api.calibrate(taught.folder, clock=world.clock, **own)
    assert (result.exit_code, result.findings[0].code) == (2, "needs-confirmation")
    assert world.arm.state().joints == pytest.approx(before, abs=1e-4)


@pytest.mark.parametrize("holder", ["a command", "another script"])
def test_ones_own_arm_is_left_to_whoever_has_it(taught, holder):
    world = simulated_devices(taught, Agreeable())
    taught.with_settings({"simulated": False, "robot.host": HOST})
    serial = f"serial number {world.arm.identity().serial}"
    with lock_arm(HOST if holder == "a command" else serial), pytest.raises(api.CellBusy):
        api.calibrate(taught.folder, arm=world.arm, camera=world.cameras[""], probe=world.probe)


def test_corrected_joints_reach_the_pose_that_the_corrected_arm_has(calibrated):
    run, joints = calibrated.active_run(), calibrated.taught.views[""][None]
    wanted = Corrected.from_result(run.read_result(), run.chain).flange(joints)
    with pytest.warns(UserWarning, match="simulated"):
        found = api.corrected_joints(calibrated.folder, wanted, calibrated.taught.park)
    assert found == pytest.approx(joints, abs=1e-6)
    assert np.abs(run.chain.flange(joints) - wanted).max() > 1e-5


FUNCTIONS = [name for name in api.__all__ if inspect.isfunction(getattr(api, name))]
IGNORED = {"R_cam2gripper", "t_cam2gripper", "method"}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_an_argument_of_the_wrong_type_is_bad_input_that_names_it(name):
    function = getattr(api, name)
    parameters = inspect.signature(function).parameters
    right = {"path": "a", "calibration": api.Result() if name == "camera_to_base" else "a"}
    needed = {
        key: right.get(key, [0.0]) for key, each in parameters.items() if each.default is each.empty
    }
    for key in parameters.keys() - IGNORED:
        with pytest.raises(api.BadInput, match=f"In {name}, {key} should be"):
            function(**needed | {key: object()})


@pytest.mark.parametrize(
    "call",
    [
        lambda: api.load_calibration(None),
        lambda: api.load_result(3),
        lambda: api.load_result("a\0b"),
        lambda: api.camera_to_base(None, [0, 0, 1], None),
        lambda: api.calibrate(".", yes="no"),
        lambda: api.verify(".", camera="/dev/video0"),
        lambda: api.solve_tcp("poses.csv", free=[3]),
        lambda: api.export(".", base_frame="world"),
    ],
)
def test_likely_slips_are_bad_input(call):
    with pytest.raises(api.BadInput, match="should be"):
        call()


def test_the_default_clock_follows_a_patched_time_module(monkeypatch):
    slept = []
    monkeypatch.setattr("time.monotonic", lambda: 12.5)
    monkeypatch.setattr("time.sleep", slept.append)
    RealClock().sleep(3)
    assert (RealClock().now(), slept) == (12.5, [3])


def test_a_new_cell_is_taught_examined_and_planned_with_ones_own_operator(tmp_path):
    create_demo_cell(tmp_path / "my-cell", seed=5, taught=False).with_settings(
        {"plan.views": 10, "plan.orientations": 4}
    )
    asked = []

    def ask_on_the_hmi(text):
        asked.append(text)
        return True

    with pytest.raises(api.BadInput, match="No pose is called 'home'"):
        api.teach(tmp_path / "my-cell", "home")
    assert len(api.teach(tmp_path / "my-cell").findings) == 3
    assert api.doctor(tmp_path / "my-cell").exit_code == 0
    with contextlib.chdir(tmp_path):
        result = run(OWN_OPERATOR, ask_on_the_hmi=ask_on_the_hmi)["result"]
    assert (result.exit_code, result.plan.views) == (0, 10)
    assert "Clearance" in asked[-1]


def test_an_operator_never_approves_by_a_method_that_it_only_inherits(taught):
    class Silent(api.Operator):
        def progress(self, stage, done, total):
            pass

    result = api.plan(taught.folder, operator=Silent())
    assert (result.findings[0].code, result.run_dir) == ("needs-confirmation", None)


def test_a_check_is_dated_by_ones_own_clock_and_the_calibration_exported(tmp_path):
    class Calendar(RealClock):
        def wall(self):
            return datetime(2031, 2, 3, 4, 5, 6, tzinfo=UTC)

    cell = released_cell(tmp_path)
    result = api.check(cell.folder, camera_only=True, clock=Calendar())
    assert (result.verdict, Path(result.run_dir).name) == ("pass", "20310203T040506Z-check")
    with pytest.raises(api.BadInput, match="--allow-simulated"):
        api.export(cell.folder)
    options = {"allow_simulated": True, "rename": {"tcp": "nozzle"}}
    (file,) = api.export(cell.folder, "urdf", out=tmp_path, **options).files
    assert 'link name="nozzle"' in Path(file).read_text()


def test_verify_goes_through_the_corrected_arm_if_asked(tmp_path):
    result = api.verify(released_cell(tmp_path).folder, corrected=True, yes=True)
    assert (result.verdict, result.touch_test.scope.arm) == ("pass", "corrected")
