"""`listen` as a robot's program meets it: lines, calls, mistakes and limits."""

import http.client
import socket
import xmlrpc.client
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from cellcal import geometry as g
from cellcal.drivers.listening import lines, server
from cellcal.drivers.listening.requests import parse_line
from cellcal.drivers.listening.server import Endpoint, Listener
from cellcal.drivers.listening.xml_rpc import parse_call
from cellcal.errors import BadInput, DeviceFault
from cellcal.examples.listen.client import Cellcal, Refused
from cellcal.formats.conventions import PRESETS, REPAIRS, ROTATIONS
from cellcal.formats.sent_poses import PoseLanguage
from cellcal.procedures.watching.sent_views import reported
from cellcal.records.cell import Cell
from cellcal.vision.identify import spec_of
from tests.support import cellcal, codes, errors
from tests.watched_support import Client, MovedByOthers, as_kuka, as_ur, listening


@pytest.fixture(scope="module")
def moved(tmp_path_factory):
    return MovedByOthers(tmp_path_factory.mktemp("world") / "cell")


@pytest.fixture
def cell(moved, tmp_path):
    return moved.watched_cell(tmp_path)


@pytest.fixture
def port(moved, cell):
    with listening(moved, cell) as (port, _):
        yield port


def journal(cell):
    run = Cell(cell.folder).unfinished_run()
    return run.samples if run else []


def test_nonsense_gets_one_reply_each_and_loses_no_sample(moved, cell, port):
    pose = " ".join(map(str, as_ur(moved.flange)))
    replies = {
        b"": "bad-request",
        b"\xff\xfe\x00\x1b[2J": "bad-request",
        b"GET / HTTP/1.1": "bad-request",
        b"move 0 0 0 0 0 0": "bad-request",
        b"solve 1": "bad-request",
        b"pose 1 2 three 4 5 6": "bad-request",
        b"pose nan 0 0 0 0 0": "bad-request",
        b"pose": "bad-pose",
        b"pose 0.1 0.2 0.3": "bad-pose",
        b"pose 1e999 0 0 0 0 0": "bad-pose",
        f"pose {' '.join(map(str, as_kuka(moved.flange)))}".encode(): "bad-pose",
        b"pose " + b"1" * 20_000: "line-too-long",
        b"solve": "too-few-views",
        b"status": "no-calibration",
        b"camera": "no-calibration",
        f"check {pose}".encode(): "no-calibration",
    }
    with Client(port) as robot:
        assert robot(f"pose {pose}") == "ok 1"
        robot.link.sendall(b"\n".join(replies) + b"\n")
        assert [robot.reply() for _ in replies] == [f"error {code}" for code in replies.values()]
        assert robot(f"POSE p[{pose.replace(' ', ', ')}]\r") == "ok 2"
    assert [sample.base_T_flange_m for sample in journal(cell)] == [pytest.approx(moved.flange)] * 2


def test_half_a_line_is_never_taken_though_it_would_parse(moved, cell, port, monkeypatch):
    monkeypatch.setattr(lines, "LINE_WITHIN", 0.1)
    cut_short = " ".join(["pose", *map(str, as_ur(moved.flange))])[:-9].encode()
    with Client(port) as robot:
        robot.link.sendall(cut_short)
        assert robot.reply() == "error incomplete-line"
        assert robot("pose", as_ur(moved.flange)) == "ok 1"
        robot.link.sendall(cut_short)
        robot.link.shutdown(socket.SHUT_WR)
        assert robot.reply() == "error incomplete-line"
    with Client(port) as robot:
        assert robot("pose", as_ur(moved.flange)) == "ok 2"
    assert len(journal(cell)) == 2


def test_a_second_client_waits_until_the_first_has_gone_silent(moved, cell, port, monkeypatch):
    monkeypatch.setattr(server, "HANGS_UP_WITHIN", 0.01)
    monkeypatch.setattr(server, "HELD_FOR", 3600)
    with Client(port) as first, Client(port) as second:
        assert first("pose", as_ur(moved.flange)) == "ok 1"
        assert second("start") == "error other-client"
        monkeypatch.setattr(server, "HELD_FOR", 0)
        assert second("pose", as_ur(moved.flange)) == "ok 2"


def test_a_picture_is_not_used_while_the_arm_creeps_or_the_camera_fails(
    moved, cell, port, monkeypatch
):
    frame, joints = moved.frame, moved.joints

    def creeping(after):
        moved.go(moved.joints + np.array([5e-4, 0, 0, 0, 0, 0]))  # about 0.3 mm
        return frame(after)

    def lost(after):
        raise DeviceFault("camera-lost", "Unplugged.")

    with Client(port) as robot:
        monkeypatch.setattr(moved, "frame", creeping)
        assert robot("pose", as_ur(moved.flange)) == "error arm-moving"
        monkeypatch.setattr(moved, "frame", lost)
        assert robot("pose", as_ur(moved.flange)) == "error camera-lost"
    moved.go(joints)
    assert not (cell.folder / "runs").exists()


def test_a_picture_of_another_size_than_stated_is_no_sample(moved, tmp_path):
    cell = moved.watched_cell(tmp_path, **{"camera.size_px": [640, 480]})
    with listening(moved, cell) as (port, _), Client(port) as client:
        assert client("pose", as_ur(moved.flange)) == "error camera-size"
    assert journal(cell) == []


def test_a_board_whose_columns_and_rows_were_swapped_is_named(moved, tmp_path):
    swapped = replace(moved.pattern, columns=moved.pattern.rows, rows=moved.pattern.columns)
    cell = moved.watched_cell(tmp_path, **{"board.spec": spec_of(swapped)})
    with listening(moved, cell) as (port, told), Client(port) as client:
        assert client("pose", as_ur(moved.flange)) == "error board-not-seen"
    assert f"seems to see {spec_of(moved.pattern)}" in told[-1].message


def test_settings_that_were_edited_meanwhile_take_no_sample(moved, cell, port):
    path = cell.folder / "cell.toml"
    path.write_text(path.read_text().replace("eye-in-hand", "eye-to-hand"))
    with Client(port) as robot:
        assert robot("pose", as_ur(moved.flange)) == "error cell-changed"


def test_a_ur_program_gets_lines_and_no_fault_unless_it_asks_for_a_pose(moved, cell, port):
    struct = dict(zip(["x", "y", "z", "rx", "ry", "rz"], as_ur(moved.flange), strict=True))
    with xmlrpc.client.ServerProxy(f"http://127.0.0.1:{port}/RPC2") as program:
        assert program.pose(struct) == "ok 1"
        assert program.pose(as_ur(moved.flange)) == "ok 2"
        assert program.pose(struct | {"x": float("nan")}) == "error bad-pose"
        assert program.pose("here") == program.fly() == "error bad-request"
        assert program.status() == "error no-calibration"
        with pytest.raises(xmlrpc.client.Fault, match="no-calibration"):
            program.tcp_pose()


@pytest.mark.parametrize(
    ("headers", "status"), [({"Origin": "null"}, 403), ({"Content-Length": "99999"}, 413)]
)
def test_a_call_from_a_web_page_or_past_the_limit_is_refused(port, headers, status):
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request("POST", "/RPC2", headers=headers)
    assert connection.getresponse().status == status
    connection.close()


def test_only_the_peer_is_answered():
    endpoint = Endpoint.checked("127.0.0.1", 0, peer="127.0.0.9")
    with Listener(endpoint, lambda _: ["heard"], lambda _: None) as listener:
        port = listener.server_address[1]
        with Client(port) as stranger, Client(port, source="127.0.0.9") as robot:
            assert stranger.reply() == "error not-the-peer"
            assert robot("status") == "ok heard"


@pytest.mark.parametrize(
    ("host", "remedy"), [("192.0.2.1", "--peer"), ("0.0.0.0", "own address"), ("pc", "own address")]
)
def test_an_address_beyond_loopback_is_refused_without_a_peer(host, remedy):
    """This only reads the text: it opens nothing."""
    with pytest.raises(BadInput, match=remedy):
        Endpoint.checked(host, 7010)


def test_a_port_in_use_is_named(port):
    with pytest.raises(BadInput, match="a port that is free"):
        Listener(Endpoint.checked("127.0.0.1", port), lambda _: [], lambda _: None)


def test_the_python_example_speaks_the_protocol(moved, port):
    with Cellcal("127.0.0.1", port) as example:
        assert example.ask("pose", as_ur(moved.flange)) == ["1"]
        with pytest.raises(Refused, match="no-calibration"):
            example.ask("status")


def test_a_new_cell_whose_camera_fails_is_not_left_behind(tmp_path):
    listen = "listen", "--host", "127.0.0.1", "--port", 0, "--cell", tmp_path
    assert "--board, --mount" in errors(cellcal(*listen, "--camera", tmp_path / "video"))
    new = "--board", "charuco:9x7:20:15:DICT_5X5_250", "--mount", "eye-in-hand"
    assert codes(cellcal(*listen, "--camera", tmp_path / "video", *new)) == ["camera-unreachable"]
    assert not (tmp_path / "cell.toml").exists()


def test_an_answer_is_in_the_convention_of_the_requests():
    pose = g.pose(Rotation.random(rng=1).as_matrix(), [0.4, -0.2, 0.3])
    words = [*PRESETS, "matrix,column-major", "kuka,inverted,in"]
    words += [
        f"{kind},{repair}"
        for kind, repair in product(ROTATIONS, REPAIRS)
        if ROTATIONS[kind][0] == 3 or not repair.startswith("negated-")
        if (kind, repair) != ("matrix", "rotation-first")
    ]
    for language in map(PoseLanguage, words):
        numbers = (0.0,) * language.stamps + tuple(map(float, language.words_of(pose)))
        assert reported(numbers, language).base_T_flange == pytest.approx(pose, abs=1e-5), language


def mutated(random, text):
    pieces = [b"\0", b"\xff", b"-", b"e", b".", b"9" * 400, b" ", b"[", b"<", b">", b"&", b"nan"]
    text = bytearray(text)
    for _ in range(random.integers(1, 5)):
        start = random.integers(len(text) + 1)
        text[start : start + random.integers(4)] = pieces[random.integers(len(pieces))]
    return bytes(text)


def test_any_damaged_request_is_refused_or_gives_a_rigid_pose():
    random, outcomes = np.random.default_rng(0), []
    numbers = [0.41, -0.2, 0.3, 3.1, 0.02, -0.5]
    line = b"pose " + " ".join(map(str, numbers)).encode()
    call = xmlrpc.client.dumps((numbers,), "pose").encode()
    for _ in range(1500):
        for read in (
            lambda: parse_line(mutated(random, line)).numbers,
            lambda: server.Request(*parse_call(mutated(random, call))).numbers,
        ):
            try:
                pose = reported(read(), PoseLanguage()).base_T_flange
            except BadInput as error:
                outcomes.append(error.code)
            else:
                assert np.linalg.det(pose) == pytest.approx(1)
                assert np.abs(pose).max() <= 20
                outcomes.append("ok")
    assert set(outcomes) == {"ok", "bad-request", "bad-pose"}
