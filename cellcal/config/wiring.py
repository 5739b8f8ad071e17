"""The keys of cell.toml that say how the camera and the probe are connected."""

from cellcal.config.fields import Section


class CameraWiring(Section):
    device: int | str | None = None


class ProbeWiring(Section):
    port: str | None = None
