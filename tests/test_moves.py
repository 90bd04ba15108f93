"""The inner loop of the working-set engine, judged by the optimality conditions recomputed in NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics.pairwise import rbf_kernel

from kernelopt.engines.moves import SPARE_COLUMNS, optimize


def moved(K, target, lower, upper, epsilon, intercept, goal, most):
    """β without the phantom, the loop's own gradient, and the number of moves."""
    block = np.full((len(K) + 1, len(K) + 1 + SPARE_COLUMNS), np.nan, K.dtype)
    block[:, : len(K) + 1] = np.pad(K, (1, 0))
    reach, beta = 0 if intercept else np.inf, np.zeros(len(K) + 1)
    gradient, box = np.append(0, target).astype(K.dtype), (np.append(-reach, lower), np.append(reach, upper))
    made = optimize(block, gradient, beta, *box, epsilon, np.zeros(len(K) + 1), goal, most)
    return beta[1:], gradient[1:], made


def violation(gradient, beta, lower, upper, epsilon, intercept):
    rise = (gradient - epsilon * np.where(beta >= 0, 1, -1))[beta < upper]
    fall = (gradient - epsilon * np.where(beta > 0, 1, -1))[beta > lower]
    return rise.max(initial=-np.inf if intercept else 0) - fall.min(initial=np.inf if intercept else 0)


@pytest.mark.parametrize(("dtype", "goal"), [(np.float32, 1e-3), (np.float64, 1e-7)])
@given(st.integers(0, 10**6), st.sampled_from([1, 2, 15, 16, 31, 90, 400]), st.sampled_from([0.0, 0.1]), st.booleans())
def test_moves_and_leaps_end_at_the_optimum_and_inside_the_box(dtype, goal, seed, rows, epsilon, intercept):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 6))[random.integers(0, rows, rows)]  # with twins
    target = np.sin(X[:, 0]) + 0.2 * random.normal(size=rows)
    lengths = 1 + random.choice([0, 3e-7, 0.5]) * random.random(rows)  # the second is float32's rounding of a Gaussian
    K = (rbf_kernel(X, gamma=0.2) * np.outer(lengths, lengths)).astype(dtype)
    lower, upper = -3.0 * (random.random(rows) < 0.8), 3 * random.random(rows)
    beta, gradient, made = moved(K, target, lower, upper, epsilon, intercept, goal, most := 1000 + 200 * rows)
    assert made < most and (lower <= beta).all() and (beta <= upper).all()
    assert not intercept or abs(beta.sum()) < 1e-11
    np.testing.assert_allclose(gradient, true := target - K.astype(float) @ beta, atol=goal / 10, rtol=0)
    assert violation(true, beta, lower, upper, epsilon, intercept) < 1.2 * goal


def test_leaps_save_most_of_the_moves_in_a_narrow_valley(random):
    """Sixty moves to a call leave no room for a leap."""
    X = random.normal(size=(300, 8))
    K, target, box = rbf_kernel(X, gamma=0.08), random.normal(size=300), np.full((2, 300), np.inf) * [[-1], [1]]
    leaping, gradient, plain = moved(K, target, *box, 0.0, True, 1e-6, 10**7)[2], target, 0
    while plain < 3 * leaping:
        _, gradient, made = moved(K, gradient, *box, 0.0, True, 1e-6, 60)
        assert made == 60
        plain += made


def test_leaps_do_not_run_away_along_an_unbounded_direction_of_no_curvature():
    """float32 has rounded away the stiffness of two twins with opposite labels."""
    twins, box = np.ones((2, 2), np.float32), ([0, -np.inf], [np.inf, 0])
    assert np.isfinite(moved(twins, np.array([1, -1]), *box, 0.0, True, 0.02, 10**5)[0]).all()


@pytest.mark.parametrize("seed", range(6))
def test_leaps_keep_the_sum_at_zero_where_a_drift_would_pay(seed):
    """A large intercept rewards any rounding in the sum, and each leap would multiply it."""
    random = np.random.default_rng(seed)
    X, y = random.normal(size=(130, 12)), random.choice([-1.0, 1.0], 130)
    beta = moved(X @ X.T, y + 1, np.minimum(y, 0), np.maximum(y, 0), 0.0, True, 1e-9, 10**5)[0]
    assert abs(beta.sum()) < 1e-11
