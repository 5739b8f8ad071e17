"""The two pieces of statistics that the checks share."""

from statistics import NormalDist

import numpy as np

from cellcal.arrays import Array


def rms(values: Array) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def chi_square_limit(freedom: int, chance: float) -> float:
    """The value that chance alone exceeds this rarely, by Wilson and Hilferty: a little high."""
    variance = 2 / (9 * freedom)
    return float(freedom * (1 - variance - NormalDist().inv_cdf(chance) * variance**0.5) ** 3)
