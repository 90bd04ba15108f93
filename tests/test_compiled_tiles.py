"""The compiled loops under the kernels. They check no bounds, so each output is surrounded by values that must stay."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.gaussian_process.kernels import Matern
from sklearn.metrics.pairwise import laplacian_kernel, polynomial_kernel, rbf_kernel

import kernelopt as ko
from kernelopt import kernels
from kernelopt.crew import team_for
from kernelopt.kernels.fused import DECAYS, LEAST_EXPONENTS, POWERS, PRODUCTS, Fused, powers_of_two
from kernelopt.kernels.sparse_rows import Splitter
from kernelopt.kernels.sweep import sweep_in
from kernelopt.spaces import Gram
from tests.samples import classification

TYPES = [np.float32, np.float64]
LAYOUTS = [
    np.ascontiguousarray,
    np.asfortranarray,
    lambda A: np.repeat(A, 2, axis=0)[::2],
    lambda A: A[::-1].copy()[::-1],
]


def run(a, b, kind, v, u, work=0):
    each = (team := team_for(work))[1] * len(a)
    frame, sums = np.full((len(a) + 2, len(b) + 140), 7, a.dtype), np.ones((2, max(each, len(b)) + 70))
    sweep_in(a.dtype)(team, a, b, kind, frame[1:-1, 70:-70], v, sums[0, :each], u, sums[1, : len(b)])
    tile = frame[1:-1, 70:-70].copy()
    frame[1:-1, 70:-70] = 7
    assert (frame == 7).all() and (sums[0, each:] == 1).all() and (sums[1, len(b) :] == 1).all()
    return tile, (sums[0, :each] - 1).reshape(-1, len(a)).sum(axis=0), sums[1, : len(b)] - 1


@pytest.mark.parametrize("dtype", TYPES)
@given(
    st.tuples(st.integers(1, 140), st.integers(1, 200), st.sampled_from([1, 2, 7, 128, 129, 300])),
    st.sampled_from([0, 0.1, 1]),
    st.tuples(st.sampled_from(LAYOUTS), st.sampled_from(LAYOUTS)),
    st.sampled_from([PRODUCTS, POWERS, DECAYS]),
    st.sampled_from([0, 1e5, 1e7]),
)
def test_a_sweep_agrees_with_numpy_in_any_shape_and_layout(dtype, shape, density, layouts, kind, work):
    random, (height, count, width) = np.random.default_rng(shape), shape
    a = (random.random((height, width)) * (random.random((height, width)) < density)).astype(dtype)
    b, v, u = (random.random(size).astype(dtype) for size in ((count, width), count, height))
    expected = a.astype(float) @ (b := -4 * b / width).T
    expected = np.exp2(expected) if kind == POWERS else expected
    if kind == DECAYS:
        expected = np.exp(-cdist(a := a / width, b := b / 4, "cityblock"))
    found = run(layouts[0](a), layouts[1](b), kind, v, u, work)
    found += run(a, b, kind, v, u[:0], work)[:2]  # which may be divided by rows
    for ours, theirs in zip(found, (expected, expected @ v, u @ expected, expected, expected @ v), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=30 * np.finfo(dtype).eps, atol=2e-15)


@pytest.mark.parametrize(("dtype", "least"), [(np.float32, -80), (np.float64, -600)])
def test_powers_of_two_are_right_to_an_ulp_and_never_subnormal(dtype, least, random):
    mpmath = pytest.importorskip("mpmath")
    x = np.concatenate([random.uniform(-3, 1, 2000), random.uniform(least, 0, 500), np.arange(-9, 2) / 2]).astype(dtype)
    extremes = np.array([0, -3, -1e30, -np.inf, np.nan], dtype)
    one, both = np.ones((1, 1), dtype), np.append(x, extremes)
    found = run(one, both[:, None], POWERS, np.zeros_like(both), one[0])[0][0]
    with mpmath.workprec(100):
        errors = [abs(float(ours) / mpmath.power(2, float(power)) - 1) for ours, power in zip(found, x, strict=False)]
    assert max(errors) < np.finfo(dtype).eps
    np.testing.assert_array_equal(found[len(x) :], [1, 1 / 8, 2.0**least, 2.0**least, np.nan])


@pytest.mark.parametrize("dtype", TYPES)
@given(st.sampled_from([3, 1100]), st.integers(1, 70), st.sampled_from("CF"))
def test_a_stored_tile_is_raised_in_place_in_any_shape(dtype, height, width, order):
    x = (1 - np.random.default_rng(width).exponential(150, (height, width))).astype(dtype)
    frame = np.full((height + 2, width + 40), 7, dtype, order)
    frame[1:-1, 20:-20] = x
    found = powers_of_two(frame[1:-1, 20:-20], x.min())
    expected = np.exp2(np.maximum(x, LEAST_EXPONENTS[8 * x.itemsize]).astype(np.longdouble))
    np.testing.assert_allclose(found, expected, rtol=2 * np.finfo(dtype).eps)
    found[:] = 7
    assert (frame == 7).all()


@pytest.mark.parametrize("rough", [False, True])
@pytest.mark.parametrize("nu", [1.5, 2.5])
@pytest.mark.parametrize("length_scale", [0.3, 5])
def test_large_matern_tiles_are_within_their_error_bound(rough, nu, length_scale, random):
    X = random.normal(size=(700, 4))
    gram = Gram(kernels.Matern(nu, length_scale).evaluator(X, "fast"), X)
    gram = gram.rough if rough else gram
    errors = np.abs(gram.block() - Matern(length_scale, nu=nu)(X))
    assert (errors <= 4 * gram.eps * np.outer(gram.noise, gram.noise)).all()


@given(st.integers(0, 10**6), st.sampled_from([5, 300, 2**33]))
def test_split_rows_multiply_as_scipy_does_even_in_columns_never_seen(seed, width):
    random = np.random.default_rng(seed)
    # Multiples of 2¹⁶ all fall in one bucket.
    used = np.unique(np.append(random.integers(0, width, 150), 2**16 * np.arange(50)) % width)

    def rows(count, odds):
        values = random.normal(size=(count, len(used))) * (random.random((count, len(used))) < odds)
        short = sparse.csr_array(values)
        return values, sparse.csr_array((short.data, used[short.indices], short.indptr), (count, width))

    split = Splitter(rows(60, random.random(len(used)) ** 8)[1])
    (A, a), (B, b), chosen = rows(20, 0.1), rows(30, 0.2), random.integers(0, 20, 9)
    out = np.empty((9, 25))
    split.products(split(np.float64, a)[chosen], split(np.float64, b)[5:], out)
    np.testing.assert_allclose(out, A[chosen] @ B[5:].T, atol=1e-13)


@pytest.mark.parametrize("shift", [0, 1e6])
def test_one_hot_columns_are_skipped_wherever_they_are_centered(shift, random):
    X = np.hstack([np.eye(20)[random.integers(0, 20, 700)] for _ in range(10)] + [random.normal(size=(700, 2))])
    X, v, gaussian = (X + shift) - shift, random.normal(size=700), kernels.Gaussian(gamma=0.1)
    assert isinstance(gaussian.evaluator(X + shift, "fast").tile, Fused)
    function = ko.kernel_ridge(X + shift, v, kernel=gaussian, intercept=False).certify(alpha=v)
    new = (X[:300] + random.normal(size=X[:300].shape) * (np.arange(300) < 50)[:, None] + shift) - shift
    np.testing.assert_allclose(function.decision_function(new + shift), rbf_kernel(new, X, 0.1) @ v, atol=1e-12)
    np.testing.assert_allclose(kernels.Polynomial(3, 0.1)(new, X), polynomial_kernel(new, X, 3, 0.1), atol=1e-12)


@pytest.mark.parametrize("rough", [False, True])
@given(
    st.sampled_from([1, 15, 128, 131, 390, 1202]),
    st.sampled_from([0, 3e5, np.inf]),
    st.sampled_from([(kernels.Gaussian, rbf_kernel), (kernels.Laplacian, laplacian_kernel)]),
    st.sampled_from([3, 90]),
)
def test_a_triangle_multiplies_within_its_error_bound_however_much_is_kept(rough, rows, memory, kinds, width):
    random = np.random.default_rng(rows)
    X, v = random.normal(size=(rows + 1, width)), np.sort(random.normal(size=rows + 1))
    gram, K = Gram(kinds[0](gamma=1 / width).evaluator(X, "fast"), X), kinds[1](X, gamma=1 / width)
    gram = gram.rough if rough else gram
    triangle, allowed = gram.triangle(memory), 2 * gram.error(v)  # the reference rounds too
    assert (np.abs(triangle.dot(v) - K @ v) <= allowed).all()
    assert (np.abs(gram.evaluator.product(gram.left, gram.right(None), v) - K @ v) <= allowed).all()
    if triangle.complete:
        triangle.copy_to(copied := np.empty_like(K))
        np.testing.assert_allclose(copied, K, atol=50 * gram.eps)


@pytest.mark.parametrize("shift", [0, 1e6])
def test_a_laplacian_with_a_rate_for_each_feature_predicts_as_scikit_learn_does(shift, random):
    X, new = ((scale * random.normal(size=(700, 5)) + shift) - shift for scale in (1, 3))
    rates, v = 10 ** random.uniform(-2, 0.5, 5), random.normal(size=700)
    function = ko.kernel_ridge(X + shift, v, kernel=kernels.Laplacian(rates), intercept=False).solve()
    expected = laplacian_kernel(new * rates, X * rates, gamma=1) @ function.coef
    np.testing.assert_allclose(function.decision_function(new + shift), expected, atol=1e-12)
    np.testing.assert_allclose(function.decision_function(new[:1] + shift), expected[:1], atol=1e-12)
    np.testing.assert_allclose(laplacian_kernel(X * rates, gamma=1) @ function.coef + function.coef, v, atol=1e-2)


@pytest.mark.parametrize("kernel", [kernels.Laplacian(1), kernels.Gaussian(gamma=0.1)])
def test_newton_outlasts_the_rounding_of_thousands_of_identical_rows(kernel):
    """Its answer is that of the few distinct rows, each weighted by its count."""
    random = np.random.default_rng(0)
    X = np.tile(random.normal(size=(6000, 1))[:3000], (2, 1))
    y, X = np.sin(2 * X[:, 0]) + 0.3 * random.normal(size=6000), np.round(X)
    values, group, counts = np.unique(X, return_inverse=True, return_counts=True)
    means = np.bincount(group.ravel(), y) / counts
    few = ko.kernel_ridge(values[:, None], means, kernel=kernel, C=1e3, sample_weight=counts).solve()
    many = ko.kernel_ridge(X, y, kernel=kernel, C=1e3).solve(solver="newton", max_iter=8)
    assert many.certificate.certified
    assert many.objective == pytest.approx(few.objective + 500 * np.sum((y - means[group.ravel()]) ** 2), rel=1e-6)


def test_a_laplacian_takes_dense_rows_against_sparse_centers():
    (X, y), laplacian = classification(120, 4), kernels.Laplacian(0.3)
    found, expected = (
        ko.rbf_network(X, y, centers=C, kernel=laplacian).solve() for C in (sparse.csr_array(X[:9]), X[:9])
    )
    assert found.decision_function(X) == pytest.approx(expected.decision_function(X), abs=1e-6)


def test_a_row_whose_norm_overflows_scores_the_intercept_in_a_large_batch_too():
    X, y = classification(1200, 8)
    solution, new = ko.svm(X, y).solve(), X[:900].copy()
    new[0, 0] = 1e155
    assert len(solution.support) % 32 and solution.decision_function(new)[0] == pytest.approx(solution.intercept)


def test_hashed_features_cost_no_memory_for_their_empty_columns():
    X, y = classification(600, 6)
    short = sparse.csr_array(X)
    wide = sparse.csr_array((short.data, short.indices * np.int64(2**37), short.indptr), (600, 2**40))
    expected = ko.svm(X, y, kernel=kernels.Gaussian(gamma=0.2)).solve().decision_function(X)
    found = ko.svm(wide, y, kernel=kernels.Gaussian(gamma=0.2)).solve().decision_function(wide)
    assert found == pytest.approx(expected, abs=1e-3)


def test_a_sum_of_kernels_multiplies_term_by_term(random):
    X, v = random.normal(size=(900, 5)), random.normal(size=900)
    kernel = kernels.Gaussian(gamma=0.1) + kernels.Gaussian(gamma=1).on([0, 1]) + kernels.Polynomial(3, 0.1)
    function = ko.kernel_ridge(X, v, kernel=kernel, intercept=False).certify(alpha=v)
    K = rbf_kernel(X, gamma=0.1) + rbf_kernel(X[:, :2], gamma=1) + polynomial_kernel(X, degree=3, gamma=0.1)
    np.testing.assert_allclose(function.decision_function(X), K @ v, atol=1e-10)


@pytest.mark.parametrize("parent", [kernels.Gaussian, kernels.Laplacian, kernels.Matern])
def test_a_subclass_with_its_own_profile_gets_none_of_its_parents_shortcuts(parent, random):
    class Rational(parent):
        def profile(self, d2):
            return 1 / (1 + d2)

    X, kernel = random.normal(size=(400, 3)), Rational(1.5)
    expected = 1 / (1 + kernel.rates() * cdist(X, X, kernel.metric))
    np.testing.assert_allclose(Gram(kernel.evaluator(X, "fast"), X).block(), expected, atol=1e-13)
