"""taught.toml: the poses that the user has shown the arm, in degrees there and radians here."""

from typing import Annotated, Literal, Self

from pydantic import Field

from cellcal.arrays import Joints
from cellcal.config.fields import (
    FROM_DEG,
    Section,
)
from cellcal.errors import BadInput

TaughtJoints = Annotated[Joints, FROM_DEG]


class Reference(Section):
    reference: TaughtJoints = Field(alias="reference_deg")
    reference_sizes: tuple[float, float, float, float, float] | None = Field(
        None, alias="reference_sizes_mm"
    )


class Taught(Reference):
    format: Literal[1]
    park: TaughtJoints = Field(alias="park_deg")
    view: TaughtJoints = Field(alias="view_deg")
    tools: dict[str, Reference] = Field(default_factory=dict)  # other than the usual one

    def using(self, name: str) -> Self:
        if name not in self.tools:
            raise BadInput(
                "not-taught",
                f"`reference` is not taught for {name}. Run `cellcal teach reference --tool "
                f"{name}`.",
            )
        return self.model_copy(update=dict(self.tools[name]))
