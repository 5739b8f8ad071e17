"""What a result says about where it came from."""

from cellcal.result.parts import Part


class SourceKeys(Part):
    run_dir: str | None = None
