"""Array types. The annotated ones are checked when a record is read, and stored as lists."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import GetPydanticSchema
from pydantic_core import core_schema

Array = NDArray[np.floating[Any]]
Mask = NDArray[np.bool_]
Image = NDArray[np.uint8]


def shaped(*shape: int) -> GetPydanticSchema:
    """Annotate an `Array` field as finite numbers of this shape, where -1 is any length."""

    def parse(value: Any) -> Array:
        try:
            array = np.asarray(value, dtype=np.float64)
        except (TypeError, ValueError):
            array = np.array(np.nan)
        fits = array.ndim == len(shape) and all(
            want in (-1, got) for want, got in zip(shape, array.shape, strict=True)
        )
        if not fits or not np.isfinite(array).all():
            size = " by ".join("N" if length < 0 else str(length) for length in shape)
            raise ValueError(f"should be a list of {size} numbers")
        return array

    as_list = core_schema.plain_serializer_function_ser_schema(lambda array: array.tolist())
    return GetPydanticSchema(
        lambda _type, _handler: core_schema.no_info_plain_validator_function(
            parse, serialization=as_list
        )
    )


Vector = Annotated[Array, shaped(3)]
Joints = Annotated[Array, shaped(6)]
JointList = Annotated[Array, shaped(-1, 6)]
Pose = Annotated[Array, shaped(4, 4)]
