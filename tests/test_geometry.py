"""Our own rotation conversions and χ² limits, against scipy's."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from scipy.stats import chi2

from cellcal import geometry as g
from cellcal.solve.statistics import chi_square_limit

AXES = g.unit(np.random.default_rng(0).normal(size=(200, 3)))


@pytest.mark.parametrize("angle", [0, 1e-12, 1e-5, 0.5, 2, np.pi - 1e-9, np.pi, 4, 2 * np.pi])
def test_rotation_vectors_of_any_length(angle):
    vectors = angle * np.vstack([AXES, np.eye(3)])
    matrices = Rotation.from_rotvec(vectors).as_matrix()
    np.testing.assert_allclose(g.turn(vectors), matrices, atol=1e-14)
    np.testing.assert_allclose(g.turn(g.rotation_vector(matrices)), matrices, atol=1e-14)
    if angle < np.pi:
        np.testing.assert_allclose(g.rotation_vector(matrices), vectors, atol=1e-14)


def test_a_step_undoes_a_difference():
    start, end = g.from_vector(np.random.default_rng(1).normal(size=(2, 50, 6)))
    np.testing.assert_allclose(g.step(start, g.difference(start, end)), end, atol=1e-13)


@pytest.mark.parametrize("freedom", [1, 3, 6, 20])
@pytest.mark.parametrize("chance", [1e-4, 1e-6])
def test_chi_square_limits_err_on_the_lenient_side(freedom, chance):
    assert 1 <= chi_square_limit(freedom, chance) / chi2.isf(chance, freedom) < 1.2
