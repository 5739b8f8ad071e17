"""The keys of cell.toml that say how drift is checked."""

from pydantic import Field

from cellcal.config.fields import Section, Size


class Checking(Section):
    drift: Size | None = Field(None, alias="drift_mm")
