"""What stood in the cell, as its settings describe it."""

from cellcal import geometry as g
from cellcal.config.settings import Config
from cellcal.vision.identify import spec_of

_MOUNTS = {"eye-in-hand": "On the flange", "eye-to-hand": "Fixed in the cell"}


def equipment(config: Config) -> dict[str, str]:
    camera, probe, tile = config.camera, config.probe, config.test.tile
    said = {
        "Camera": f"{_MOUNTS[camera.mount]}, {camera.size[0]}x{camera.size[1]} px",
        "Board": spec_of(config.board.spec),
        "Tools": "; ".join(
            f"{name}, with a {tool.tip_diameter / g.MM:g} mm tip"
            for name, tool in config.tools.items()
        ),
        "Probe": "None: an operator jogs the tip",
    }
    if probe:
        ball = probe.reference_ball
        where = f"On the flange, with a {ball / g.MM:g} mm reference ball" if ball else "Fixed"
        said["Probe"] = f"{where}. Wiring: {probe.wiring}"
    if tile:
        said["Tiles"] = f"{spec_of(tile.spec)}, {config.test.tiles}"
    return said | {"Speed": f"At most {config.robot.speed / g.MM:g} mm/s"}
