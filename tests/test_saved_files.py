"""Files as people save them: the general reader finds their poses, or asks one question."""

import pickle
import re
import shlex
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from scipy.spatial.transform import Rotation

from cellcal import geometry as g
from cellcal.errors import BadInput
from cellcal.formats.files import in_natural_order
from cellcal.formats.intrinsics import read_intrinsics
from cellcal.formats.poses import Format, PoseFile
from cellcal.offline.recording import Request, open_recording
from tests.pose_files import LENS, warnings_of
from tests.saved_files import (
    BOARDS,
    FLANGES,
    ONE_LIST,
    TIP,
    UR,
    as_bytes,
    lists,
    matlab,
    pivot_joints,
    row,
    rows,
    saved,
    values,
)
from tests.saved_recordings import BOTH_SIDES, CORNER_BOARD, CORNERS, PIXELS, UNNAMED_SIDES, in_turn
from tests.support import TRUTH, UR5E, cellcal, codes, errors, said


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(name, content):
        Path(name).write_bytes(as_bytes(content))
        return Path(name)

    return write


@pytest.mark.parametrize("form", ONE_LIST)
def test_the_one_list_of_poses_is_found(write, form):
    name, content, words = ONE_LIST[form]
    file = PoseFile.read(write(name, content), Format(words))
    assert file.poses == pytest.approx(FLANGES, abs=1e-6)
    assert warnings_of(file) == []


def sides(path, words="", target_words=""):
    request = Request(
        poses=Path(path), mount="eye-in-hand", pose_format=words, target_format=target_words
    )
    recording = open_recording(request, None)
    assert [note for note in recording.notes if note.severity != "info"] == []
    return np.array([recording.flanges.poses, recording.views.poses])


@pytest.mark.parametrize("form", BOTH_SIDES)
def test_both_sides_are_found_in_one_file(write, form):
    name, content, *words = BOTH_SIDES[form]
    assert sides(write(name, content), *words) == pytest.approx(
        np.array([FLANGES, BOARDS]), abs=1e-6
    )


@pytest.mark.parametrize("form", UNNAMED_SIDES)
def test_sides_without_names_are_listed_with_the_option_that_chooses(write, form):
    path = write(*UNNAMED_SIDES[form])
    with pytest.raises(BadInput) as asked:
        sides(path, "ur")
    for first in (FLANGES[0], BOARDS[0]):
        assert row(first)[:6] in asked.value.message
    choice = shlex.split(re.search(r"--poses (\S+)\. ", asked.value.message)[1])[0]
    assert sides(choice, "ur") == pytest.approx(np.array([FLANGES, BOARDS]), abs=1e-6)


def test_a_folder_can_hold_both_sides_in_each_file_or_in_two_series(write):
    for folder in ("one", "two"):
        Path(folder).mkdir()
    for n, (flange, board) in enumerate(zip(FLANGES, BOARDS, strict=True)):
        write(f"one/{n}.json", {"T_base_tool": flange.tolist(), "T_cam_board": board.tolist()})
        write(f"two/robot_{n}.txt", f"Pose {n}\n{row(flange)}")
        write(f"two/cam_{n}.txt", row(board, UR, "\n"))
    for found in (sides("one", "m"), sides("two", "ur")):
        assert found == pytest.approx(np.array([FLANGES, BOARDS]), abs=1e-6)


@pytest.mark.parametrize("nothing", [{"marker": None}, {}, {"marker": [float("nan")] * 6}])
def test_a_record_in_which_the_camera_found_nothing_is_left_out(write, nothing):
    records = [
        {"robot": values(f), "marker": values(b)} for f, b in zip(FLANGES, BOARDS, strict=True)
    ]
    records.insert(4, {"robot": values(FLANGES[0])} | nothing)
    request = Request(poses=write("p.json", records), mount="eye-in-hand", pose_format="ur")
    recording = open_recording(request, None)
    assert recording.flanges.poses == pytest.approx(FLANGES, abs=1e-6)
    assert recording.views.poses == pytest.approx(BOARDS, abs=1e-6)
    assert "1 of 12 records" in warnings_of(recording)[0].message


@pytest.mark.parametrize(
    "names",
    [
        "frame frame_1 frame_2 frame_10",
        "shot_colour shot_1_colour shot_2_colour",
        "1_top 2_left 10_back",
        "1700000001.9 1700000002.15 1700000002.2",
    ],
)
def test_files_are_in_the_order_in_which_they_were_taken(names):
    files = [Path(f"{name}.png") for name in names.split()]
    assert in_natural_order(files[::-1]) == files


def test_the_result_says_what_was_read_and_what_was_not(write):
    text = in_turn("robot ", "marker ") + rows(FLANGES[:2], before="spare ")
    arguments = "--poses", write("p.txt", text), "--pose-format", "ur", "--mount", "eye-in-hand"
    result = cellcal("solve", "handeye", *arguments)
    camera = np.array(result["flange_T_camera"]["matrix_m"])
    assert camera == pytest.approx(TRUTH["eye-in-hand"]["camera"], abs=1e-6)
    assert "11 poses from 'robot' in p.txt as the arm's: m,rad,rotvec" in said(result, "read")
    assert "'marker' in p.txt as the camera's" in said(result, "read")
    assert "'spare' (2 from line 23" in said(result, "not-used")
    with pytest.raises(BadInput, match=r"no list named 'flange'.*'robot' .11 from line 1"):
        PoseFile.read(Path("p.txt#flange"))


@pytest.mark.parametrize("kind", [0, 2, 4, 8])
def test_halcons_types_of_pose(write, kind):
    Path("poses").mkdir()
    for n, pose in enumerate(BOARDS):
        turn = Rotation.from_matrix(pose[:3, :3])
        x, y, z, w = turn.as_quat()
        angles = {0: turn.as_euler("XYZ", degrees=True) % 360, 4: np.array([x, y, z]) / w}
        first, second, third = angles.get(kind, turn.as_euler("xyz", degrees=True))
        write(f"poses/{n:02}.dat", f"f {kind}\nr {first} {second} {third}\nt {row(pose, 'x y z')}")
    if kind == 8:
        with pytest.raises(BadInput, match=r"00.dat, line 1: HALCON's pose type 8"):
            PoseFile.read(Path("poses"))
    else:
        assert PoseFile.read(Path("poses")).poses == pytest.approx(BOARDS, abs=1e-6)


TOOL = g.from_vector(np.array([0.01, 0.03, 0.15, 0.3, 0, 0.7]))


def test_a_programs_tool_is_named_and_can_be_taken_out(write):
    moves = [f"  movel(p{v}, a=0.5)\n" for v in lists(FLANGES @ TOOL)]
    defined = f"def job():\n  global nozzle = p{values(TOOL)}\n  set_tcp(nozzle)\n"
    path = write("p.script", defined + "".join(moves))
    file = PoseFile.read(path)
    assert file.poses == pytest.approx(FLANGES @ TOOL, abs=1e-6)
    (warning,) = warnings_of(file)
    assert re.search(r"set_tcp\(nozzle\).*--pose-format flange", warning.message)
    moves[5:] = ["  set_tcp(p[0,0,0,0,0,0])\n", *(f"  movel(p{v})\n" for v in lists(FLANGES[5:]))]
    file = PoseFile.read(write("p.script", defined + "".join(moves)), Format("flange"))
    assert (file.poses, warnings_of(file)) == (pytest.approx(FLANGES, abs=1e-6), [])


@pytest.mark.parametrize(
    "setting",
    [
        "a = {}\nb = a\nset_tcp(b)",
        'spare = p[0, 0, 0.2, 0, 0, 0]\ng = {}\nset_tcp(g, "gripper")',
        "def choose():\n  set_tcp(pose=g)\nend\ng = {}",
        "set_tcp({})",
    ],
)
def test_a_tool_is_never_counted_as_a_pose(write, setting):
    moves = "".join(f"\np = p{v}\nmovel(p)" for v in lists(FLANGES @ TOOL))
    path = write("p.script", setting.format(f"p{values(TOOL)}") + moves)
    assert PoseFile.read(path, Format("flange")).poses == pytest.approx(FLANGES, abs=1e-6)


@pytest.mark.parametrize(
    ("setting", "move", "names"),
    [
        ("set_tcp(from_installation)", "movel(p[{},{},{},{},{},{}])", UR),
        ("set_tcp(pose_trans(a, b))", "movel(p[{},{},{},{},{},{}])", UR),
        ("$TOOL = TOOL_DATA[3]", "LIN {{X {},Y {},Z {},A {},B {},C {}}}", "X Y Z A B C"),
    ],
)
def test_a_tool_that_is_defined_elsewhere_is_named(write, setting, move, names):
    path = write("p.src", "\n".join([setting, *(move.format(*v) for v in lists(FLANGES, names))]))
    assert setting in warnings_of(PoseFile.read(path))[0].message
    with pytest.raises(BadInput, match="does not hold the offset"):
        PoseFile.read(path, Format("flange"))


def tcp_of(*arguments):
    result = cellcal("solve", "tcp", "--poses", *arguments)
    assert result["exit_code"] == 0, errors(result)
    return result, np.array(result["tcp"]["xyz_mm"]) * g.MM


def test_a_tcp_from_joint_angles_alone(write):
    def table(joints):
        return "".join(",".join(map(str, angles)) + "\n" for angles in joints)

    joints = pivot_joints()
    for content, words in (
        ("q1,q2,q3,q4,q5,q6\n" + table(joints), ""),
        ("J1,J2,J3,J4,J5,J6\n" + table(np.degrees(joints)), ""),
        (table(np.degrees(joints)), "joints,deg"),
        ("".join(f"movej({angles.tolist()}, a=1.2, v=0.3)\n" for angles in joints), ""),
    ):
        result, tcp = tcp_of(write("j.txt", content), "--robot", "ur5e", "--pose-format", words)
        assert (tcp, "nominal-poses" in codes(result)) == (pytest.approx(TIP, abs=1e-6), True)
    assert "give --robot" in errors(cellcal("solve", "tcp", "--poses", "j.txt"))


def test_joints_show_a_tool_that_was_taken_for_the_flange(write):
    joints = pivot_joints()
    records = [{"q": list(q), "pose": values(UR5E.flange(q) @ TOOL)} for q in joints]
    result, _ = tcp_of(write("p.json", records), "--robot", "ur5e", "--pose-format", "ur")
    assert "a tool at (10, 30, 150) mm" in said(result, "active-tool")


@pytest.mark.parametrize("fields_logged", [("actual_q", "actual_TCP_pose"), ("actual_q",)])
def test_urs_own_log_gives_one_pose_for_each_rest(write, fields_logged):
    random = np.random.default_rng(0)
    rests = pivot_joints()
    times = np.arange(0, 2 * len(rests) - 1, 0.008)
    # A second at rest, and then a second on the way, in which the tip leaves the point.
    joints = np.transpose([np.interp(times, range(12), q) for q in np.repeat(rests, 2, axis=0).T])
    joints += random.normal(0, 2e-5, joints.shape)
    poses = g.to_vector(UR5E.flange(joints))
    logged = {"actual_q": joints, "actual_TCP_pose": poses}
    columns = {
        "target_q": joints + 0.1,
        "actual_TCP_speed": poses / 9,
        "target_TCP_pose": poses / 2,
    }
    columns |= {name: logged[name] for name in fields_logged}
    header = " ".join(["timestamp", *(f"{name}_{n}" for name in columns for n in range(6))])
    numbers = np.column_stack([times + 8000, *columns.values()])
    np.savetxt("robot_data.csv", numbers, "%.7f", header=header, comments="")
    result, tcp = tcp_of("robot_data.csv", "--robot", "ur5e")
    assert (tcp, result["samples"]) == (pytest.approx(TIP, abs=2e-5), 6)
    assert ("active-tool" in codes(result)) == ("actual_TCP_pose" in fields_logged)


def test_no_pickle_is_ever_loaded(write):
    class Trap:
        def __reduce__(self):
            return Path("ran").touch, ()

    for name, content in (
        ("p.pkl", pickle.dumps(list(FLANGES))),
        ("p.pkl", pickle.dumps(Trap(), protocol=0)),
        ("p.dat", pickle.dumps(Trap())),
        ("p.npy", saved(np.save, np.array([Trap()]))),
        ("p.npz", saved(np.savez, poses=np.array([Trap()]))),
    ):
        with pytest.raises(BadInput, match=r"holds a pickle.*\.npy.*CSV"):
            PoseFile.read(write(name, content), Format("m"))
    assert not Path("ran").exists()


def test_a_matlab_file_is_refused_before_it_unpacks_past_the_limit(write):
    start = matlab(a=1.0)[:128]
    packed = zlib.compress(bytes(20_000_001))
    with pytest.raises(BadInput, match="unpacks to over 20 MB"):
        PoseFile.read(write("p.mat", start + struct.pack("<II", 15, len(packed)) + packed))
    cells = saved(scipy.io.savemat, {"a": np.array([[1.0, "b", 2.0]], dtype=object)})
    claim = cells.replace(struct.pack("<ii", 1, 3), struct.pack("<ii", 40_000, 40_000), 1)
    with pytest.raises(BadInput, match="unpacks to over 20 MB"):
        PoseFile.read(write("p.mat", claim))


@pytest.mark.parametrize(
    ("sound", "damaged"),
    [
        ((6, 8, 6, 0), (6, 8, 0x806, 0)),  # it claims an imaginary part
        ((9, 32), (14, 32)),  # its numbers claim to be an array
        ((6, 8, 1, 0), (6, 8, 6, 0)),  # a cell array claims to hold numbers
    ],
)
def test_a_matlab_array_that_lacks_its_numbers_is_refused(write, sound, damaged):
    variables = {"a": np.zeros((2, 2)), "b": np.array([1.0, "c"], dtype=object)}
    content = saved(scipy.io.savemat, variables)
    content = content.replace(*(np.array(words, "<u4").tobytes() for words in (sound, damaged)), 1)
    with pytest.raises(BadInput, match="is damaged"):
        PoseFile.read(write("p.mat", content))


def test_a_lens_from_arrays_and_one_of_two_cameras(write):
    (fx, fy, cx, cy), terms = LENS
    matrix = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
    other = {"K": (matrix * [[1.1], [1.1], [1]]).tolist(), "D": [0] * 5}
    write("two.json", {"left": other, "right": {"K": matrix.tolist(), "D": terms}})
    write("lens.npz", saved(np.savez, matrix, np.array([terms])))
    distortion = {"RadialDistortion": terms[:2], "TangentialDistortion": terms[2:4]}
    write("lens.mat", matlab(camera={"IntrinsicMatrix": matrix.T} | distortion))
    for name in ("two.json#right", "lens.npz", "lens.mat"):
        lens = read_intrinsics(Path(name), (640, 480))
        assert (lens.pinhole.tolist(), lens.distortion.tolist()) == LENS
    alone = read_intrinsics(write("lens.npy", saved(np.save, matrix)), (640, 480))
    assert (alone.pinhole.tolist(), alone.distortion.any()) == (LENS[0], False)
    with pytest.raises(BadInput, match=r"'left.K'.*'right.K'.*two.json#NAME"):
        read_intrinsics(Path("two.json"), (640, 480))


@pytest.mark.parametrize("form", CORNERS)
def test_corners_are_found_with_the_views_that_lack_some(write, form):
    request = Request(
        poses=FLANGES[:8],
        target_poses=write(*CORNERS[form]),
        board=CORNER_BOARD,
        mount="eye-in-hand",
    )
    recording = open_recording(request, None)
    expected = PIXELS.copy()
    if "partial" in form:
        expected[[2, 5], :2] = np.nan
    assert recording.views.pixels == pytest.approx(expected, nan_ok=True)
    is_assumed = "size-assumed" in [note.code for note in recording.notes]
    assert is_assumed == (form not in ("records", "opencv's arguments"))
    assert is_assumed or recording.views.size == (1280, 720)


def test_corners_and_poses_in_one_file_are_solved_and_kept(write):
    views = [{"pose": values(FLANGES[n]), "corners": PIXELS[n].tolist()} for n in range(8)]
    views[3]["corners"] = None
    path = write("log.json", {"image_size": [1280, 720], "views": views})
    options = "--mount", "eye-in-hand", "--pose-format", "ur", "--board"
    first = cellcal("solve", "handeye", "--poses", path, "--out", "kept", *options, CORNER_BOARD)
    kept = "--poses", "kept/poses.csv", "--target-poses", "kept/corners.json"
    for result in (first, cellcal("solve", "handeye", *kept, *options, CORNER_BOARD)):
        camera = np.array(result["flange_T_camera"]["matrix_m"])
        assert camera == pytest.approx(TRUTH["eye-in-hand"]["camera"], abs=3e-4)
    wrong = cellcal("solve", "handeye", *kept, *options, "chessboard:5x4:30")
    assert "this view has 12 corners, and the board has 20" in errors(wrong)
