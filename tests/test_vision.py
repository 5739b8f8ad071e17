"""The detector on rendered images whose true corners are known."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from cellcal import geometry as g
from cellcal.errors import BadInput
from cellcal.procedures.steps.look import look
from cellcal.sim.folder import read_world
from cellcal.sim.physics import middle_of, to_pixels, true_flange
from cellcal.sim.render import Renderer
from cellcal.vision.board_pose import locate_boards, pixel_errors
from cellcal.vision.boards import Board
from cellcal.vision.detect import detect, seen
from cellcal.vision.lens import Lens
from cellcal.vision.saddle import refine_saddles


@pytest.fixture
def rendered(taught):
    world = read_world(taught)
    flange = true_flange(world.arm, taught.taught.views[""])
    return world, flange, Renderer(world).image(flange, np.random.default_rng(0))


def test_a_raised_tile_hides_the_board_and_not_the_other_way_round(taught, rendered):
    world, flange, _ = rendered
    tile = world.tiles[0]
    middle = g.transform_point(world.board.base_T_plate, middle_of(world.board))
    above = g.pose_with_point_at(
        middle_of(tile), tile.base_T_plate[:3, :3], middle + 0.06 * g.Z_AXIS
    )
    raised = world.with_plate(tile, replace(tile, base_T_plate=above))
    image = Renderer(raised).image(flange, np.random.default_rng(0))
    assert seen(detect(image, taught.workcell.stations[0].tile.pattern)).mean() > 0.8


def test_charuco_corners_are_unbiased_and_true_to_a_twentieth_of_a_pixel(taught, rendered):
    world, flange, image = rendered
    board = taught.config.board.spec
    points = board.points * np.append(world.board.scale, 1)
    points[:, 2] = ((2 * board.points[:, :2] / board.size - 1) ** 2 - 1 / 3) @ world.board.bow
    camera_T_board = g.invert(flange @ world.camera.flange_T_camera) @ world.board.base_T_plate
    pixels = detect(image, board)
    true_pixels = to_pixels(world.camera, g.transform_points(camera_T_board, points))
    error = (pixels - true_pixels)[seen(pixels)]
    assert len(error) > 0.9 * len(points)
    assert np.abs(error.mean(axis=0)).max() < 0.01
    assert error.std() < 0.05


def flat_view(board, scale=1):
    """An image with exactly known corners, drawn large and then reduced."""
    layout = cv2.aruco.CharucoBoard((board.columns, board.rows), 4, 3, board.codes())
    printed = 25 + 0.8 * layout.generateImage((board.columns * 160, board.rows * 160))
    warp = cv2.getRotationMatrix2D((0, 0), 9, 0.26 * scale)
    warp[:, 2] = 200.3 * scale
    size = (1280 * scale, 720 * scale)
    smooth = cv2.GaussianBlur(printed, (0, 0), 3.5)
    image = cv2.warpAffine(smooth, warp, size, borderValue=225)
    corners = (board.points[:, :2] / board.pitch * 160 - 0.5) @ warp[:, :2].T + warp[:, 2]
    return image + np.random.default_rng(0).normal(0, 2.5, image.shape), corners


@pytest.mark.parametrize("scale", [1, 2])
def test_edges_steady_the_saddles_under_uneven_light_and_a_blot_spoils_none(scale):
    board = Board.from_spec("charuco:11x7:20:15:DICT_5X5_100")
    image, corners = flat_view(board, scale)
    x, y = np.rint(corners[23] + 0.3 * (corners[24] - corners[23])).astype(int)
    image[y - 3 : y + 2, x - 3 : x + 4] = 255
    image = (image * np.linspace(0.7, 1, image.shape[1])).astype(np.uint8)

    error = detect(image, board) - corners
    saddles = refine_saddles(image, corners, 1.5 * scale) - corners
    assert error.std() < 0.8 * saddles.std()
    assert np.abs(error).max() < 0.04


def test_a_look_gives_distance_and_notices_blur(taught, rendered):
    image = rendered[2]
    (camera,) = taught.workcell.cameras
    sharp = look(taught, camera, image)
    soft = look(taught, camera, cv2.GaussianBlur(image, (0, 0), 1.5))
    assert sharp.distance == pytest.approx(0.33, rel=0.12)
    assert 0.7 < sharp.blur_px < 1.4
    assert soft.blur_px == pytest.approx(np.hypot(sharp.blur_px, 1.5), rel=0.25)
    assert str(look(taught, camera, np.zeros_like(image))) == "not in sight"


@pytest.mark.parametrize("spec", ["chessboard:7x5:20", "circles:7x5:20", "acircles:4x9:15"])
@pytest.mark.parametrize("roll", [0.2, 1.8, 3.3])
def test_other_boards_are_found_and_seen_from_the_front(spec, roll):
    board = Board.from_spec(spec)
    per_metre = 5000
    edge = 0.05
    printed = np.full((1200, 1200), 230, dtype=np.uint8)
    if board.kind == "chessboard":
        for row, column in np.argwhere(np.indices((6, 8)).sum(axis=0) % 2 == 0):
            printed[150 + 100 * row : 250 + 100 * row, 150 + 100 * column : 250 + 100 * column] = 20
    else:
        for x, y, _ in (board.points + edge) * per_metre:
            cv2.circle(printed, (round(x), round(y)), 28, 20, -1, cv2.LINE_AA)
    lens = Lens.ideal(900, (800, 800))
    pose = g.pose_with_point_at(
        board.centre,
        g.rotation_matrix([0.3, 0.2, 0]) @ g.rotation_matrix([0, 0, roll]),
        np.array([0, 0, 0.35]),
    )
    from_print = np.array([[1 / per_metre, 0, -edge], [0, 1 / per_metre, -edge], [0, 0, 1]])
    homography = lens.matrix @ pose[:3, [0, 1, 3]] @ from_print
    image = cv2.warpPerspective(
        cv2.GaussianBlur(printed, (0, 0), 2), homography, lens.size, borderValue=230
    )

    pixels = detect(image, board)[None]
    found = locate_boards(lens, board.points, pixels)
    assert np.abs(pixel_errors(lens, board.points, pixels, found)).max() < 0.3
    assert found[0, :3, 2] == pytest.approx(pose[:3, 2], abs=0.01)
    assert g.transform_point(found[0], board.centre) == pytest.approx([0, 0, 0.35], abs=5e-4)


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("charuco:5x7:30", "charuco:COLSxROWS"),
        ("charuco:5x7:20:30:DICT_5X5_100", "smaller size of the marker"),
        ("charuco:5x7:30:20:DICT_9X9", "DICT_4X4_50"),
        ("charuco:15x11:30:20:DICT_4X4_50", "larger dictionary"),
        ("chessboard:9x6:0.025", "millimetres"),
        ("circles:9000x9000:20", "3 to 60"),
    ],
)
def test_a_wrong_spec_says_what_to_write(spec, words):
    with pytest.raises(BadInput, match=words):
        Board.from_spec(spec)
