"""Other tools' files: one pose reads the same from all of them, and what is unsaid is asked for."""

import io
import pickle
import re
import zipfile

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from cellcal import geometry as g
from cellcal.errors import BadInput
from cellcal.formats.intrinsics import read_intrinsics
from cellcal.formats.poses import Format, PoseFile
from cellcal.model.arm_model import MODELS
from tests.fuzzing import fuzz, some_poses
from tests.pose_files import LENS, LENSES, SAMPLES, SINGLES, warnings_of
from tests.support import UR5E

POSE = g.pose(
    Rotation.from_euler("ZYX", [30, -20, 170], degrees=True).as_matrix(), [0.4, -0.1, 0.3]
)
POSES = np.array([POSE, *some_poses(np.random.default_rng(0), 11)])
QUATERNION = "0.951549 0.239298 0.189308 0.038135"
ROWS = (
    "0.813798 0.44097 0.378522 0.4",
    "0.469846 -0.882564 0.018028 -0.1",
    "0.34202 0.163176 -0.925417 0.3",
)


@pytest.fixture
def read(tmp_path):
    def read(text, words="", name="poses.txt", model=None):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return PoseFile.read(tmp_path / name, Format(words), model)

    return read


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("p[0.4,-0.1,0.3,2.91891,0.734056,0.580709]", ""),
        ("400 -100 300 2.919 0.734 0.581", "ur-pendant"),
        ("400 -100 300 2,919 0,734 0,581", "UR-Pendant"),
        ("DECL E6POS XP1={X 400,Y -100,Z 300,A 30,B -20,C 170,S 2,T 35}", ""),
        (
            "P[1]{ GP1: UF : 0, UT : 1, CONFIG : 'N U T, 0, 0, 0', X = 400.0 mm, Y = -100.0 mm, "
            "Z = 300.0 mm, W = 170.0 deg, P = -20.0 deg, R = 30.0 deg };",
            "",
        ),
        ("///RECTAN\nC00000=400,-100,300,170,-20,30", ""),
        ("///PULSE\nC00000=1,2,3,4,5,6\n///RECTAN\nP000=400,-100,300,170,-20,30", ""),
        ("[[400,-100,300],[0.038135,0.951549,0.239298,0.189308],[0,0,0,0],[9E+09,9E+09]]", ""),
        (f"0.4 -0.1 0.3 {QUATERNION}", "ros"),
        (f"# t x y z\n12.5 .4 -.1 .3 {QUATERNION}", "tum"),
        ("\n".join([*ROWS, "0 0 0 1"]), "m"),
        (" ".join(ROWS), "m"),
        ("400;-100;300;30;-20;170", "kuka"),
        ("x,y,z,alpha,beta,gamma\n(400, -100, 300), (30, -20, 170)", "kuka"),
        ("n,x,y,z,a,b,c\n1,400,-100,300,30,-20,170\nTotal,400,-100,300,30,-20,170", ""),
        ("0.4,-0.1,0.3,170,-20,30", "fanuc,m"),
        ("{rows: 6, cols: 1, data: [[0.4], [-0.1], [0.3], [2.91891], [0.734056], [0.580709]]}", ""),
    ],
)
def test_one_pose_as_each_vendor_writes_it(read, text, words):
    name = "pose.yaml" if "rows" in text else "poses.txt"
    assert read(text, words, name).poses == pytest.approx(POSE[None], abs=5e-4)


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_list_of_poses_in_each_format(read, name, newline):
    sample = SAMPLES[name]
    file = read(
        "\ufeff" + sample.text(POSES[:9]).replace("\n", newline), sample.option, sample.file
    )
    assert file.poses == pytest.approx(POSES[:9], abs=1e-7)
    assert warnings_of(file) == []


@pytest.mark.parametrize("name", SINGLES)
def test_a_folder_of_single_poses_is_in_natural_order(tmp_path, name):
    for n, pose in enumerate(POSES, start=1):
        (tmp_path / SINGLES[name].file.format(n=n)).write_text(SINGLES[name].text([pose]))
    (tmp_path / "notes.txt").write_text("Tuesday")
    assert PoseFile.read(tmp_path).poses == pytest.approx(POSES, abs=1e-7)


def test_a_folder_of_two_series_asks_which(tmp_path):
    for n, side in np.ndindex(3, 2):
        name = f"pose_{('a', 'b')[side]}_{n}.yaml"
        (tmp_path / name).write_text(SINGLES["visp"].text([POSES[n + side]]))
    with pytest.raises(BadInput, match=r"pose_a_\*.yaml.* or .*pose_b_\*.yaml"):
        PoseFile.read(tmp_path)
    assert PoseFile.read(tmp_path / "*_b_*").poses == pytest.approx(POSES[1:4], abs=1e-7)


@pytest.mark.parametrize("name", [name for name, sample in SAMPLES.items() if sample.option])
def test_bare_numbers_ask_for_the_option_that_reads_them(read, name):
    sample = SAMPLES[name]
    with pytest.raises(BadInput, match=rf"--pose-format.* {sample.option}\b"):
        read(sample.text(POSES), name=sample.file)


def test_numpy_files_are_read_and_never_unpickled(read, tmp_path):
    def saved(save, *arrays, **named):
        save(content := io.BytesIO(), *arrays, **named)
        return content.getvalue()

    vectors = g.to_vector(POSES)
    assert read(saved(np.save, POSES), "m", "p.npy").poses == pytest.approx(POSES)
    archive = saved(np.savez, rvec=vectors[:, 3:, None], tvec=vectors[:, :3, None])
    assert read(archive, "m", "p.npz").poses == pytest.approx(POSES)

    class Trap:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    for content in (saved(np.save, np.array([Trap()])), pickle.dumps(Trap())):
        with pytest.raises(BadInput, match="plain numbers"):
            read(content, "m", "p.npy")
    assert not (tmp_path / "ran").exists()
    with zipfile.ZipFile(tmp_path / "large.npz", "w", zipfile.ZIP_DEFLATED) as large:
        large.writestr("a.npy", bytes(20_000_001))
    with pytest.raises(BadInput, match="unpacks to over 20 MB"):
        PoseFile.read(tmp_path / "large.npz")


def test_joints_go_by_name_and_unit_and_alone_give_nominal_poses(read):
    joints = np.array([0.1, -1.2, 1.3, -1.4, -1.5, 0.6])
    names = "elbow", "shoulder_lift", "shoulder_pan", "wrist_1", "wrist_2", "wrist_3"
    states = f"joint_names: [{', '.join(name + '_joint' for name in names)}]\n"
    states += f"joint_values:\n  - {joints[[2, 1, 0, 3, 4, 5]].tolist()}\n"
    table = "Base (°),Shoulder (°),Elbow (°),Wrist 1 (°),Wrist 2 (°),Wrist 3 (°)\n"
    table += ",".join(map(str, np.degrees(joints)))
    for text, name in ((states, "j.yaml"), (table, "j.csv")):
        file = read(text, name=name, model=MODELS["ur5e"])
        assert file.poses[0] == pytest.approx(UR5E.flange(joints))
        assert [note.code for note in warnings_of(file)] == ["nominal-poses"]
        with pytest.raises(BadInput, match="give --robot"):
            read(text, name=name)


@pytest.mark.parametrize(
    ("name", "old", "new", "code", "words"),
    [
        ("fanuc", "UF : 0", "UF : 3", "user-frame", "UF : 3"),
        ("fanuc", "UT : 0", "UT : 2", "active-tool", "UT : 2"),
        (
            "fanuc",
            "/END",
            "P[9]{ GP1: UF : 0, UT : 0, J1= 1.0 deg };",
            "joint-positions",
            "line 17",
        ),
        ("kuka", "BASE_NO 0", "BASE_NO 4", "user-frame", "BASE_NO 4"),
        ("kuka", "TOOL_NO 0", "TOOL_NO 1", "active-tool", "TOOL_NO 1"),
        ("kuka", "ENDDAT", "DECL E6AXIS XHOME={A1 0.0,A2 -90.0}", "joint-positions", "line 8"),
        ("yaskawa", "POSTYPE BASE", "POSTYPE USER", "user-frame", "USER"),
        ("yaskawa", "TOOL 0", "TOOL 1", "active-tool", "TOOL 1"),
        ("abb", "wobj0", "table", "user-frame", "table"),
        ("abb", "tool0", "gripper", "active-tool", "gripper"),
        ("ur program", "p[0.0,0.0,0.0", "p[0.0,0.0,0.15", "active-tool", "0.15"),
    ],
)
def test_a_tool_or_frame_that_a_program_names_is_warned_of(read, name, old, new, code, words):
    file = read(SAMPLES[name].text(POSES[:2]).replace(old, new))
    assert file.poses == pytest.approx(POSES[:2], abs=1e-7)
    assert [(note.code, words in note.message) for note in warnings_of(file)] == [(code, True)]


def test_thousands_are_read_where_they_cannot_be_decimals(read):
    head = "x [mm];y [mm];z [mm];rx;ry;rz\n"
    for row in ("1.234,5;0;1,250;0,5;0;0", "1,234.5;0;1.250;0.5;0;0"):
        assert read(head + row).numbers[0, :3] == pytest.approx([1234.5, 0, 1.25])
    with pytest.raises(BadInput, match=r"line 2.*'1,234'.*thousands"):
        read(head + "1,234;0.5;1.25;0.5;0;0")


@pytest.mark.parametrize(
    ("text", "words", "message"),
    [
        ("1 0 0 0\n0 1 0 0\n0 0 -1 0\n0 0 0 1", "m", "line 1: this matrix is a mirror"),
        ("1 0 0 0 0 1 0 0 0 0 1 0 0.4 0 0 1", "m", "--pose-format m,column-major"),
        ("1 0 0 0\n0 1 0 0\n0 0 1 0\n0 0 0 1\n1 0 0 0\n0 0 0 1", "m", "line 5: this matrix lacks"),
        ("0 0 0 0 0 0 1\n0 0 0 0.5 0 0 1", "ros", "line 2: this quaternion's length"),
        ("0 0 0 0 0 0 1", "kuka", "7 numbers for each pose"),
        ("0 0 0 0 0 0", "mm,rpy", "--pose-format mm,rad,rpy or --pose-format mm,deg,rpy"),
        ("0 0 0 0 0 0", "kukka", "'kukka' is no pose format"),
        ("X,Y,Z,A,B,C\n0.4,0,0,30,0,0\n0.5,0,0,0,0,0", "", "too small to be in millimetres"),
        ("x [mm],y [m],z,rx,ry,rz\n0,0,0,0,0,0", "", "in m and mm"),
        ("goal x,measured x,y,z,rx,ry,rz\n0,0,0,0,0,0,0", "", "2 columns named 'x'"),
        ("///PULSE\nC00000=1,2,3,4,5,6", "", "only joint positions"),
        ("%YAML 1.2\n---\na: &a [1]\nb: [*a, *a]", "", "line 4: aliases"),
        ("%YAML 1.2\n---\n" + "[" * 100_000, "", "nest"),
        ('<?xml version="1.0"?><!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "", "DOCTYPE"),
        ("\n" * 300_001 + "1", "", "over 300000 lines"),
        ("Dear Sir", "", "holds no poses"),
        ("n,x,y,rx,ry,rz\n1,0,0,0,0,0", "ur", "line 1: the header has no column for z."),
        ("n,x,y,z,rx,ry\n1,0,0,0,0,0", "ur", "no column for rz."),
        ("0.1,(0.2),0.3,0,0,0", "ur", "value 2 is '(0.2)'"),
        (
            "Touch: [1, 2, 3, 0, 0, 0]\n" * 2 + "Oops, 2, 3, 0, 0, 0]\nTouch: [1, 2, 3, 0, 0, 0]",
            "ur",
            "line 3: it has 5 numbers, and other rows have 6",
        ),
    ],
    ids=range(20),
)
def test_what_cannot_be_read_for_sure_is_refused_with_its_cause(read, text, words, message):
    with pytest.raises(BadInput) as refused:
        read(text, words)
    assert message in refused.value.message


@pytest.mark.parametrize("name", LENSES)
def test_one_lens_reads_the_same_from_each_format(tmp_path, name):
    (tmp_path / "lens").write_text(LENSES[name])
    lens = read_intrinsics(tmp_path / "lens", (640, 480))
    assert (lens.pinhole.tolist(), lens.distortion.tolist()) == LENS


@pytest.mark.parametrize("broken", ["0.1-", "(0.1)", "n/a"])
@pytest.mark.parametrize("name", LENSES)
def test_a_broken_distortion_term_is_never_taken_for_no_distortion(tmp_path, name, broken):
    text, count = re.subn(r"-0\.1\b|-1\.0e-01", broken, LENSES[name])
    assert count == 1
    (tmp_path / "lens").write_text(text)
    with pytest.raises(BadInput):
        read_intrinsics(tmp_path / "lens", (640, 480))


def test_named_terms_beyond_the_fifth_count_too(tmp_path):
    pinhole = "fx: 600\nfy: 601\ncx: 322.5\ncy: 241\n"
    (tmp_path / "lens").write_text(pinhole + "k1: 0\nk2: 0\np1: 0\np2: 0\nk3: 0\nk4: 0.1\n")
    # To first order, the denominator's k4 is the numerator's -k1.
    assert read_intrinsics(tmp_path / "lens", None).distortion[0] == pytest.approx(-0.1, abs=0.002)

    (tmp_path / "lens").write_text(pinhole + "k1: 0.1\nk2: 0\nk3: 0\nk4: 0.01\n")
    with pytest.raises(BadInput, match="fisheye"):
        read_intrinsics(tmp_path / "lens", None)


@pytest.mark.parametrize("suffix", ["yaml", "xml", "json"])
def test_what_this_opencv_writes_is_read(tmp_path, suffix):
    (fx, fy, cx, cy), terms = LENS
    storage = cv2.FileStorage(str(path := tmp_path / f"lens.{suffix}"), cv2.FILE_STORAGE_WRITE)
    storage.write("anything", np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]))
    storage.write("other", np.array(terms))
    storage.release()
    lens = read_intrinsics(path, (640, 480))
    assert (lens.pinhole.tolist(), lens.distortion.tolist()) == LENS


def test_camera_info_of_rectified_rational_and_fisheye_cameras(tmp_path):
    def lens(old, new, **options):
        (tmp_path / "lens").write_text(LENSES["camera_info"].replace(old, new))
        return read_intrinsics(tmp_path / "lens", (640, 480), **options)

    rectified = lens("plumb_bob", "equidistant", rectified=True)
    assert [*rectified.pinhole, *rectified.distortion] == [580, 590, 320, 240, 0, 0, 0, 0, 0]
    with pytest.raises(BadInput, match="fisheye"):
        lens("plumb_bob", "equidistant")
    with pytest.raises(BadInput, match="is for 1280x480"):
        lens("width: 640", "width: 1280")
    five = lens("0.002, 0]", "0.002, 0, 0.2, 0.03, 0]")
    points = np.array([[0.5, -0.35, 1.0]])
    eight = np.array([*LENS[1], 0.2, 0.03, 0])
    wanted = cv2.projectPoints(points, np.zeros(3), np.zeros(3), five.matrix, eight)[0]
    assert five.project(points) == pytest.approx(wanted[0], abs=0.1)


@pytest.mark.parametrize("line", [1, 6, 8, 13, 27])
def test_a_word_among_poses_with_a_number_on_each_line_is_refused(tmp_path, line):
    lines = "0.41\n0.12\n0.33\n1.5\n0.2\n0.1\n\n".splitlines() * 4
    lines[line - 1] = "abc"
    (tmp_path / "p.txt").write_text("\n".join(lines))
    with pytest.raises(BadInput, match="'abc'"):
        PoseFile.read(tmp_path / "p.txt", Format("ur"))


NAMED = "Point 1: X=410.5 mm Y=120.5 mm Z=330.5 mm Rx=15.5 deg Ry=2.5 deg Rz=1.5 deg\n"
TAG = '<pose x="410.5" y="120.5" z="330.5" a="15.5" b="2.5" c="1.5"/>\n'
SCRIPT = "p[0.41,0.12,0.33,1.5,0.2,0.1]"
VECTORS = "rvec:\n[[1.5]\n [0.2]\n [0.1]]\n", "tvec:\n[[0.41]\n [0.12]\n [0.33]]\n"


@pytest.mark.parametrize(
    ("text", "words", "said"),
    [
        (NAMED * 2 + NAMED.replace("410.5", "") + NAMED * 3, "fanuc", "line 3"),
        (NAMED.replace("X=", "X") + NAMED * 5, "fanuc", "line 1"),
        (f"<?xml version='1.0'?>\n<poses>\n{TAG * 2}{TAG[1:]}{TAG * 3}</poses>", "kuka", "no tag"),
        (f"{SCRIPT}\n" * 4 + f"{SCRIPT}1{SCRIPT}\n", "", "line 5"),
        ("".join(VECTORS) * 3 + VECTORS[0], "m", "line"),
        ("%YAML:1.0\nT:\n  rows: 4\n  cols: 4\n  data: [1, 0, 0, 0.4, 0, 1]\n", "m", "only 6"),
    ],
)
def test_a_pose_that_has_lost_a_part_is_refused_and_not_left_out(read, text, words, said):
    with pytest.raises(BadInput, match=said):
        read(text, words)


def test_damaged_files_are_refused_or_read_rightly(tmp_path):
    counts, faults = fuzz(tmp_path, range(700))
    assert faults == []
    assert counts["one byte", "read"] > 20 < counts["one byte", "refused"]
