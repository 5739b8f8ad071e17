"""Images of the world, traced back through the true lens onto the printed plates."""

from functools import lru_cache

import cv2
import numpy as np

from cellcal.arrays import Array, Image
from cellcal.sim.collision_monitor import arm_parts, tool_rods
from cellcal.sim.image_flaws import glare, processed, uneven_light
from cellcal.sim.physics import carry, middle_of, to_pixels, to_rays, true_camera, true_plate
from cellcal.sim.world import Block, Plate, World

# Rays are traced on a grid this coarse and interpolated, which is true to about 0.002 px.
GRID = 4
SPARSE = 4
TEXELS = 140  # to a square
MARGIN = 50  # texels of blank plate around the pattern
INK, PAPER, TABLE, STEEL = 25, 225, 105, 140
DEFOCUS_PX = 0.5  # of blur, per dioptre out of focus
VIGNETTE = 0.25
RAISED = 0.03  # m
MIRRORED_LAMP = np.array([0.28, 0, -0.96])  # the way to it, along the table's axes


@lru_cache(maxsize=40)
def _texture(
    squares: tuple[int, int], share: float, dictionary: str, first_id: int, legacy: bool, blur: int
) -> Image:
    ids = first_id + np.arange(squares[0] * squares[1] // 2)
    name = next(name for name in dir(cv2.aruco) if name.upper() == dictionary)
    codes = cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, name))
    layout = cv2.aruco.CharucoBoard(squares, 1.0, share, codes, ids)
    layout.setLegacyPattern(legacy)
    pattern = layout.generateImage((squares[0] * TEXELS, squares[1] * TEXELS))
    printed = np.pad(
        np.where(pattern > 127, PAPER, INK).astype(np.uint8), MARGIN, constant_values=PAPER
    )
    return np.asarray(cv2.GaussianBlur(printed, (0, 0), 0.4 * blur), dtype=np.uint8)


class Renderer:
    def __init__(self, world: World, name: str = "") -> None:
        self._world, self._name, self._camera = world, name, world.cameras[name]
        # One cell more on each side, so that the image's own edge is interpolated too.
        columns, rows = (
            (np.arange(-1, side // GRID + 2) + 0.5) * GRID - 0.5 for side in self._camera.size
        )
        rays = to_rays(self._camera, np.stack(np.meshgrid(columns, rows), axis=-1))
        self._rays = rays
        light = 1 - VIGNETTE * np.sum(rays[..., :2] ** 2, axis=-1)
        if self._camera.flaws:
            light *= uneven_light(self._camera.flaws, rays)
        self._light = _enlarged(light)

    def showing(self, world: World) -> "Renderer":
        """For a world that has changed. The rays are kept if the camera has not."""
        if world.cameras[self._name] is not self._camera:
            return Renderer(world, self._name)
        self._world = world
        return self

    def image(
        self,
        base_T_flange: Array,
        random: np.random.Generator,
        frames: Array | None = None,
        *,
        covered: bool = False,
    ) -> Image:
        """With the links' `frames`, the arm is in the picture too. A `covered` board is not."""
        world, camera, board = self._world, self._camera, self._world.boards[self._camera.board]
        base_T_camera = true_camera(world, camera, base_T_flange)
        camera_T_base = np.linalg.inv(base_T_camera)
        canvas = np.full(self._light.shape, TABLE, dtype=np.uint8)
        board_T_base = np.linalg.inv(true_plate(world, board, base_T_flange))
        things = self._round_things(base_T_flange, frames)
        in_base = np.array([centre for centre, _ in things])
        centres, in_front = carry(camera_T_base, in_base), carry(board_T_base, in_base)[:, 2] < 0
        blocks = [*world.blocks, *(Block(base_T_flange, corners) for corners in world.probe.boxes)]
        tiles = _farthest_first(world, board, base_T_camera[:3, 3])
        # First what lies behind the board's face, and then what lies before it.
        for before in (False, True):
            if before and not covered:
                self._draw_plate(canvas, board, np.linalg.inv(board_T_base), base_T_camera, blocks)
            for tile in tiles:
                if _stands_over(tile, board) == before:
                    self._draw_plate(canvas, tile, tile.base_T_plate, base_T_camera, blocks)
            for index in np.flatnonzero(in_front == before):
                self._draw_ball(canvas, centres[index], things[index][1])

        table_T_camera = np.linalg.inv(world.table) @ base_T_camera
        to_table = table_T_camera[2, 3] / max(-table_T_camera[2, 2], 0.3)
        defocus = DEFOCUS_PX * (1 / max(to_table, 0.05) - 1 / camera.focus_distance)
        lit = cv2.GaussianBlur(
            canvas * self._light, (0, 0), float(np.hypot(camera.blur_px, defocus))
        )
        if camera.flaws:
            lamp = MIRRORED_LAMP @ table_T_camera[:3, :3]
            lit = lit + _enlarged(glare(camera.flaws, self._rays, lamp))
        width, height = camera.size
        noise = random.standard_normal((height, width), dtype=np.float32)
        sensed = lit[GRID : GRID + height, GRID : GRID + width]
        grey = cv2.addWeighted(sensed, 1, noise, camera.noise_grey, 0, dtype=cv2.CV_8U)
        image = np.asarray(grey, dtype=np.uint8)
        return processed(camera.flaws, image) if camera.flaws else image

    def _draw_plate(
        self,
        canvas: Image,
        plate: Plate,
        base_T_plate: Array,
        base_T_camera: Array,
        blocks: list[Block],
    ) -> None:
        plate_T_camera = np.linalg.inv(base_T_plate) @ base_T_camera
        eye, size = plate_T_camera[:3, 3], np.array(plate.squares) * plate.square * plate.scale

        def slopes(rays: Array) -> Array:
            turned = rays @ plate_T_camera[:3, :3].T
            return np.asarray(turned[..., :2] / np.maximum(turned[..., 2:], 1e-3))

        # A sparse look finds the part of the picture that the plate is in.
        sparse = eye[:2] - eye[2] * slopes(self._rays[::SPARSE, ::SPARSE])
        rows, columns = np.nonzero(
            (np.abs(sparse - size / 2) < size / 2 + plate.square).all(axis=-1)
        )
        if eye[2] >= 0 or not len(rows):
            return
        top, left = (max(SPARSE * (found.min() - 1), 0) for found in (rows, columns))
        bottom, right = (SPARSE * (found.max() + 1) + 1 for found in (rows, columns))
        slope = slopes(self._rays[top:bottom, left:right])
        hit = eye[:2] - eye[2] * slope
        for _ in range(2):
            height = (np.clip(2 * hit / size - 1, -1.2, 1.2) ** 2 - 1 / 3) @ plate.bow
            hit = eye[:2] + (height - eye[2])[..., None] * slope
        hit += plate.waviness * np.sin(hit[..., ::-1] * [170, 230])
        texels = np.clip(hit / plate.scale / plate.square * TEXELS + MARGIN - 0.5, -1e4, 2e4)

        # Each pixel gathers light from this many texels across, so smooth the print to suit.
        footprint = np.linalg.norm(eye[:2] - size / 2) ** 2 / -eye[2] - eye[2]
        blur = int(
            np.clip(np.rint(footprint / self._camera.focal[0] / plate.square * TEXELS), 1, 12)
        )
        share = plate.marker / plate.square
        texture = _texture(
            plate.squares, share, plate.dictionary, plate.first_id, plate.legacy, blur
        )
        window = np.s_[top * GRID : bottom * GRID, left * GRID : right * GRID]
        maps = _enlarged(texels[..., 0]), _enlarged(texels[..., 1])
        canvas[window] = cv2.remap(
            texture, *maps, cv2.INTER_LINEAR, canvas[window].copy(), cv2.BORDER_TRANSPARENT
        )
        on_plate = np.pad(np.clip(hit, 0, size), ((0, 0), (0, 0), (0, 1)))
        for block in blocks:
            block_T_plate = np.linalg.inv(block.pose) @ base_T_plate
            sight = carry(block_T_plate, eye), block.corners
            if _is_behind(carry(block_T_plate, on_plate[::SPARSE, ::SPARSE]), *sight).any():
                shaded = _enlarged(_is_behind(carry(block_T_plate, on_plate), *sight)) > 0.5
                canvas[window][shaded] = STEEL

    def _round_things(
        self, base_T_flange: Array, frames: Array | None
    ) -> list[tuple[Array, float]]:
        """The balls, then the tool as a row of balls from its tip back. All can hide corners."""
        world, probe = self._world, self._world.probe
        balls = [tile.ball for tile in world.tiles if tile.ball]
        balls += [world.reference] if world.reference.radius else []
        things = [(ball.centre, ball.radius) for ball in balls]
        in_flange = [(probe.fitted_tip, probe.tip_radius)]
        if probe.shank_radius:
            in_flange += _row_of_balls(probe.fitted_tip, probe.shank_root, probe.shank_radius)
        for rod in tool_rods(probe):
            inset = (
                rod.radius
                * (rod.start - rod.end)
                / max(float(np.linalg.norm(rod.start - rod.end)), 2 * rod.radius)
            )
            in_flange += _row_of_balls(rod.end + inset, rod.start, rod.radius)
        things += [(carry(base_T_flange, centre), radius) for centre, radius in in_flange]
        if frames is not None and self._camera.stand is not None:
            for part in arm_parts(world, frames[None]):
                things += [(centre, part.radius) for centre in part.points[0]]
        return things

    def _draw_ball(self, canvas: Image, centre: Array, radius: float) -> None:
        if centre[2] < max(2 * radius, np.linalg.norm(centre[:2]) / 1.1):
            return
        x, y = to_pixels(self._camera, centre) + GRID
        outline = radius * self._camera.focal[0] / centre[2]
        for shift, share, grey in ((0, 1, STEEL), (0.3, 0.25, 250)):
            middle = round(16 * (x - shift * outline)), round(16 * (y - shift * outline))
            cv2.circle(canvas, middle, round(16 * share * outline), (grey,), -1, cv2.LINE_AA, 4)


def _middle_in_base(plate: Plate) -> Array:
    return carry(plate.base_T_plate, middle_of(plate))


def _farthest_first(world: World, board: Plate, eye: Array) -> list[Plate]:
    """The plates that lie in the cell, other than this board."""
    lying = [each for each in world.plates if each is not board and each.flange_T_plate is None]
    return sorted(lying, key=lambda plate: -np.linalg.norm(_middle_in_base(plate) - eye))


def _stands_over(tile: Plate, board: Plate) -> bool:
    """Whether the tile is raised, so that it can hide a board that lies on the table."""
    if board.flange_T_plate is not None:
        return False
    return bool(carry(np.linalg.inv(board.base_T_plate), _middle_in_base(tile))[2] < -RAISED)


def _row_of_balls(start: Array, end: Array, radius: float) -> list[tuple[Array, float]]:
    count = 2 + int(np.linalg.norm(end - start) / min(radius, 0.004))
    return [(centre, radius) for centre in np.linspace(start, end, count)]


def _is_behind(points: Array, eye: Array, corners: Array) -> Array:
    """Whether a box stands between an eye and each point, all in the box's frame."""
    rays = points - eye
    crossings = (corners - eye)[:, None, None] / np.where(rays == 0, 1e-12, rays)
    enters, leaves = crossings.min(axis=0).max(axis=-1), crossings.max(axis=0).min(axis=-1)
    return np.asarray((enters < leaves) & (enters > 0) & (enters < 0.99))


def _enlarged(grid: Array) -> cv2.typing.MatLike:
    return cv2.resize(
        grid.astype(np.float32), None, fx=GRID, fy=GRID, interpolation=cv2.INTER_LINEAR
    )
