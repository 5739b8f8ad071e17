"""Random descriptions of cells, as an integrator might write them. Sizes are millimetres here.

Each is plausible at a glance: the work is at a usual distance for its arm, and nothing is typed
inside anything else. Whether the arm really has room is left to cellcal to find out.
"""

from dataclasses import dataclass

import numpy as np

from cellcal import geometry as g

MOUNTS = ("floor", "ceiling", "wall", "slope")
TOOLS = ("stylus", "gripper", "torch")
TILE_HEIGHT = 12
STYLUS_PROBE = {"mount": "flange", "reference_ball_mm": 25}
TOOL_SETTER = {"mount": "fixed", "pad_mm": 40}


@dataclass(frozen=True)
class Site:
    base_T_work: np.ndarray  # on the table in the middle of the work, with Z along its normal
    up: list
    mounting: list  # keep-out boxes for the wall or the ceiling

    @property
    def normal(self):
        return self.base_T_work[:3, 2]

    def in_base(self, point):
        return g.transform_point(self.base_T_work, np.asarray(point, dtype=float))


def random_settings(model, mount, tool_kind, random):
    """The keys of a cell.toml."""
    reach = model.reach / g.MM
    size = 0.6 if reach < 600 else 1.0  # a small arm carries small things
    tool = {"stylus": _stylus, "gripper": _gripper, "torch": _torch}[tool_kind](size, random)
    length = tool["tip_mm"][2] + model.d[5] / g.MM
    site = _site(mount, reach, model.d[0] / g.MM, length, random)
    settings = {
        "format": 1,
        "tolerance_mm": {"stylus": 1, "gripper": 2, "torch": 1}[tool_kind],
        "robot": {"model": model.name, "speed_mm_s": 250, "up": site.up},
        "tools": {tool_kind: tool},
    }
    if tool_kind != "gripper":
        probe = STYLUS_PROBE if tool_kind == "stylus" else TOOL_SETTER
        settings["probe"] = {**probe, "tool": tool_kind, "wiring": "sketch", "overtravel_mm": 4}
    job = random.choice(["all", "tcp", "camera"], p=_JOBS[tool_kind])
    stations = []
    if job != "tcp":
        settings |= _wrist_camera(tool, size, random)
    if job == "camera":
        settings["tools"][tool_kind] = {"boxes_mm": tool["boxes_mm"]}
    if job == "all":
        settings["test"], stations = _test(site, reach, tool_kind, tool, random)
        if tool_kind == "torch":  # it is jogged onto the board
            settings["tolerance_mm"] = 2
    settings["workspace"] = {
        "table": {"point_mm": _rounded(site.in_base([0, 0, 0])), "normal": site.normal.tolist()},
        "keep_out": site.mounting + _pillars(site, reach, stations, random),
    }
    return settings


# The shares of whole jobs, of a TCP alone, and of a camera alone.
_JOBS = {"stylus": (0.9, 0.1, 0), "gripper": (0.8, 0.1, 0.1), "torch": (0.35, 0.65, 0)}


def _rounded(point):
    return np.round(point, 1).tolist()


def _box(low, high):
    return {"min": _rounded(low), "max": _rounded(high)}


def _stylus(size, random):
    return {
        "tip_mm": _rounded([0, 0, random.uniform(140, 140 + 150 * size)]),
        "tip_diameter_mm": 4,
        "shank_mm": {"diameter": 2.5, "length": round(random.uniform(40, 70))},
        "body_diameter_mm": round(random.uniform(30, 30 + 30 * size)),
    }


def _gripper(size, random):
    """A housing, two fingers, and a pin between them."""
    x, y, housing = size * random.uniform([40, 30, 80], [80, 45, 130])
    fingers, pin = housing + size * random.uniform(35, 60), round(random.uniform(40, 60))
    return {
        "tip_mm": _rounded([0, 0, fingers + pin]),
        "tip_diameter_mm": 1,
        "shank_mm": {"diameter": 6, "length": pin},
        "boxes_mm": [
            _box([-x, -y, 0], [x, y, housing]),
            _box([-x / 2, -14, housing], [x / 2, 14, fingers]),
        ],
        "tcp_offset_mm": [0, 0, -pin - 10],
    }


def _torch(size, random):
    """A straight handle, and a neck that bends away from the camera."""
    bend = np.radians(random.choice([22, 35, 45]))
    direction = np.array([0, np.sin(bend), np.cos(bend)])
    knee = size * random.uniform(160, 280) * g.Z_AXIS
    nozzle = knee + size * random.uniform(70, 130) * direction
    return {
        "tip_mm": _rounded(nozzle + 40 * direction),
        "direction": direction.round(4).tolist(),
        "tip_diameter_mm": 1,
        "shank_mm": {"diameter": 8, "length": 40},
        "cylinders_mm": [
            {"from": [0, 0, 0], "to": _rounded(knee), "diameter": 50 * size},
            {"from": _rounded(knee), "to": _rounded(nozzle), "diameter": 24 * size},
        ],
        "extension_mm": round(random.uniform(40, 60)),
    }


def _site(mount, reach, shoulder, tool_length, random):
    """`tool_length` is from the wrist's centre."""
    about_the_base = g.rotation_matrix(random.uniform(-np.pi, np.pi) * g.Z_AXIS)
    out = reach * random.uniform(0.55, 0.65)
    slab = [{"min_mm": [-3000, -3000, -200], "max_mm": [3000, 3000, -5]}]
    if mount == "ceiling":
        drop = shoulder + tool_length + reach * random.uniform(0.3, 0.5)
        middle, normal, mounting = [0.9 * out, 0, drop], -g.Z_AXIS, slab
    elif mount == "wall":
        drop = tool_length + reach * random.uniform(0.3, 0.45)
        middle, normal, mounting = [-drop, 0, out], g.X_AXIS, slab
    else:
        # A small arm with a long tool stands on a pedestal.
        drop = max(tool_length - 0.4 * reach, 0) + random.uniform(0, 100)
        middle, normal, mounting = [out, 0, -drop], g.Z_AXIS, []
    up = about_the_base @ normal
    if mount == "slope":  # it rises away from the base, or to one side
        heading, slope = random.uniform(0, np.pi), np.radians(random.uniform(5, 20))
        normal = g.rotation_matrix(-slope * np.array([np.cos(heading), np.sin(heading), 0]))[:, 2]
    surface = g.pose(g.shortest_rotation(g.Z_AXIS, normal), middle)
    return Site(g.pose(about_the_base) @ surface, up.round(6).tolist(), mounting)


def _wrist_camera(tool, size, random):
    """On a bracket beside the tool, on the flange's -Y side."""
    body = max((box["max"][1] for box in tool.get("boxes_mm", [])), default=30)
    width, depth, height = size * random.uniform([25, 40, 55], [45, 70, 90])
    envelope = _box([-width, -body - 5 - depth, 0], [width, -body - 5, height])
    return {
        "camera": {"mount": "eye-in-hand", "size_px": [1280, 720], "envelope_mm": envelope},
        "board": {"spec": "charuco:11x7:24:18:DICT_5X5_250"},
    }


def _test(site, reach, tool_kind, tool, random):
    """The section, and its stations' positions."""
    view = max(round(tool["tip_mm"][2] + random.uniform(50, 130)), 250)
    test = {"tiles": "board", "view_mm": view, "jog_sigma_mm": 0.2}
    if tool_kind == "stylus":
        tile = {"spec": "charuco:7x7:17:13:DICT_5X5_1000", "first_id": 100, "ball_mm": 10}
        tile |= {"ball_height_mm": 8, "ball_sigma_mm": 0.01, "scale_sigma_percent": 0.005}
        is_moved = reach < 600 or random.random() < 0.25
        test = {"tiles": "moved" if is_moved else "mounted", "view_mm": view, "tile": tile}
    count = int(random.integers(5, 9 if reach > 1000 else 6))
    headings = 2 * np.pi * (np.arange(count) + random.uniform(-0.1, 0.1, count)) / count
    headings += random.uniform(0, 2 * np.pi)
    has_fixtures = reach > 600 and random.random() < 0.5
    stations = []
    for number, heading in enumerate(headings, start=1):
        outward = np.array([np.cos(heading), np.sin(heading), 0])
        position = reach * random.uniform(0.2, 0.25) * outward + TILE_HEIGHT * g.Z_AXIS
        station = {"name": f"place {number}"}
        if has_fixtures and random.random() < 0.4:  # raised, and leaning towards the middle
            position += random.uniform(70, 70 + 0.08 * reach) * g.Z_AXIS
            normal = g.Z_AXIS - np.tan(np.radians(random.uniform(0, 25))) * outward
            station["normal"] = (site.base_T_work[:3, :3] @ normal).round(4).tolist()
        stations.append(station | {"place_mm": _rounded(site.in_base(position))})
    return test | {"stations": stations}, [station["place_mm"] for station in stations]


def _pillars(site, reach, stations, random):
    """Up to three, on the table around the work, and at least 200 mm from it and from the base."""
    boxes, kept_free = [], np.array([*stations, site.in_base([0, 0, 0]), g.ORIGIN])
    for heading in random.uniform(0, 2 * np.pi, random.integers(4)):
        foot = reach * random.uniform(0.4, 0.8) * np.array([np.cos(heading), np.sin(heading), 0])
        top = foot + reach * random.uniform(0.05, 0.4) * g.Z_AXIS
        ends, half = np.array([site.in_base(foot), site.in_base(top)]), random.uniform(10, 50)
        low, high = ends.min(axis=0) - half, ends.max(axis=0) + half
        if np.linalg.norm(kept_free - np.clip(kept_free, low, high), axis=1).min() > 200:
            boxes.append({"min_mm": _rounded(low), "max_mm": _rounded(high)})
    return boxes
