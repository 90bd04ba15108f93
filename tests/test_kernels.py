import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.gaussian_process.kernels import RBF, Matern
from sklearn.metrics import pairwise

import kernelopt as ko
from kernelopt import kernels
from kernelopt.kernels import validity
from kernelopt.testing import check_kernel
from tests.samples import Cauchy, classification

X, Y = classification(30)
NEW = classification(7, seed=1)[0]
SCALES = np.array([0.5, 1, 2])
A = np.array([[2, 1, 0], [1, 2, 0], [0, 0, 0.0]])
LINEAR, GAUSSIAN = kernels.Linear(), kernels.Gaussian(gamma=0.3)
DOTS, BELLS = NEW @ X.T, pairwise.rbf_kernel(NEW, X, 0.3)


def first_column(rows):
    return rows[:, [0]].sum(axis=1)


FORMULAS = [
    (LINEAR, DOTS),
    (kernels.Polynomial(5, 0.3, 2), pairwise.polynomial_kernel(NEW, X, 5, 0.3, 2)),
    (kernels.Polynomial(2, coef0=0), DOTS**2),
    (GAUSSIAN, BELLS),
    (kernels.Gaussian(), pairwise.rbf_kernel(NEW, X, 1 / (3 * X.var()))),
    (kernels.Gaussian(sigma=SCALES), RBF(SCALES)(NEW, X)),
    (kernels.Gaussian(sigma=1e4), RBF(1e4)(NEW, X)),
    (kernels.Laplacian(0.4), pairwise.laplacian_kernel(NEW, X, 0.4)),
    (kernels.Laplacian(SCALES), pairwise.laplacian_kernel(NEW * SCALES, X * SCALES, 1)),
    *((kernels.Matern(nu, scale), Matern(scale, nu=nu)(NEW, X)) for nu in (0.5, 1.5, 2.5) for scale in (SCALES, 1e4)),
    (kernels.Constant(3), np.full((7, 30), 3)),
    (kernels.Bilinear(A), NEW @ A @ X.T),
    (kernels.Explicit(np.sin), np.sin(NEW) @ np.sin(X).T),
    (kernels.Custom(lambda a, b: (a @ b) ** 2), DOTS**2),
    (kernels.Custom(pairwise.cosine_similarity, vectorized=True), pairwise.cosine_similarity(NEW, X)),
    (np.float64(2) * GAUSSIAN + 1, 2 * BELLS + 1),
    (sum([GAUSSIAN, LINEAR / 4]), BELLS + DOTS / 4),
    ((GAUSSIAN + 2) * (LINEAR + 3), (BELLS + 2) * (DOTS + 3)),
    ((LINEAR + 1) ** 3, (DOTS + 1) ** 3),
    ((LINEAR / 5 + 1).exp(), np.exp(DOTS / 5 + 1)),
    (LINEAR.polynomial([1, 1, 1]), 1 + DOTS + DOTS**2),
    (GAUSSIAN.weighted(first_column), np.outer(NEW[:, 0], X[:, 0]) * BELLS),
    (LINEAR.normalized(), pairwise.cosine_similarity(NEW, X)),
    (GAUSSIAN.after(np.tanh), pairwise.rbf_kernel(np.tanh(NEW), np.tanh(X), 0.3)),
    (LINEAR.on([0, 1]) * LINEAR.on([False, True, True]), (NEW[:, :2] @ X[:, :2].T) * (NEW[:, 1:] @ X[:, 1:].T)),
    (GAUSSIAN.empirical(X), BELLS),
]


@pytest.mark.parametrize(("kernel", "expected"), FORMULAS, ids=lambda item: str(item)[:40] if callable(item) else "")
def test_each_kernel_has_its_formulas_values_and_conforms(kernel, expected):
    assert_allclose(kernel(NEW, X), expected, rtol=1e-9, atol=1e-11)
    check_kernel(kernel)


def test_the_other_kernels_conform():
    for kernel in (GAUSSIAN.taylor(4), GAUSSIAN.fourier(50), kernels.Sigmoid(1, 1).clipped(X), Cauchy()):
        check_kernel(kernel)
    check_kernel(kernels.Precomputed(), GAUSSIAN(X))
    assert_allclose(kernels.Sigmoid(0.3, -1)(NEW, X), pairwise.sigmoid_kernel(NEW, X, 0.3, -1))


def test_check_kernel_rejects_faulty_kernels():
    class Batchwise(kernels.Kernel):
        def gram(self, A, B):
            return (A - A.mean(axis=0)) @ (B - B.mean(axis=0)).T

    class Box(kernels.Radial):
        def profile(self, d2):
            return d2 < 2

    for kernel, why in ((kernels.Sigmoid(1, 1), "semidefinite"), (Box(), "semidefinite"), (Batchwise(), "other rows")):
        with pytest.raises(AssertionError, match=why):
            check_kernel(kernel)


def expressions(leaves, infinite):
    def grow(parts):
        rules = [
            st.builds(lambda k, c: c * k, parts, st.floats(0.1, 3)),
            st.builds(lambda k, c: k + c, parts, st.floats(0, 3)),
            st.builds(lambda k, j: k + j, parts, parts),
            st.builds(lambda k, j: k * j, parts, parts),
            parts.map(lambda k: k**2),
            parts.map(lambda k: k.polynomial([0.5, 0, 0.2])),
            parts.map(lambda k: k.weighted(first_column)),
            parts.map(lambda k: k.normalized()),
            parts.map(lambda k: k.after(np.sin)),
            parts.map(lambda k: k.on([2, 0, 0])),
        ]
        return st.one_of(rules + [parts.map(lambda k: k.normalized().exp())] * infinite)

    return st.recursive(st.sampled_from(leaves), grow, max_leaves=4)


FINITE = [LINEAR, kernels.Polynomial(2, 0.5), kernels.Constant(2), kernels.Bilinear(A), GAUSSIAN.taylor(1)]


@settings(max_examples=150)
@given(
    expressions([*FINITE, GAUSSIAN, kernels.Gaussian(sigma=1e3), kernels.Laplacian(), kernels.Matern()], infinite=True)
)
def test_random_expressions_are_positive_semidefinite(kernel):
    values = np.linalg.eigvalsh(kernel(X))
    assert values[0] >= -1e-12 * values[-1]
    assert kernel.validity().verdict == "valid"
    assert kernel.latex().count("{") == kernel.latex().count("}")


@settings(max_examples=150)
@given(expressions(FINITE, infinite=False).filter(lambda kernel: kernel.dimension(X) < 20_000))
def test_random_expressions_equal_their_features(kernel):
    features, K = kernel.features(X), kernel(NEW, X)
    assert features.shape[1] == kernel.dimension(X) == len(kernel.feature_names(X))
    assert_allclose(kernel.features(NEW) @ features.T, K, rtol=0, atol=1e-12 * abs(kernel(np.vstack([X, NEW]))).max())


def test_formulas_names_and_sizes():
    assert str(2 * GAUSSIAN * (LINEAR + 1) ** 2 + 3) == "k(a, b) = 2·exp(−0.3·‖a − b‖²)·(⟨a, b⟩ + 1)² + 3"
    assert str(LINEAR.on(["age"]).exp()) == "k(a, b) = exp(⟨a[age], b[age]⟩)"
    frame = pd.DataFrame(X[:, :2], columns=["u", "v"])
    assert kernels.Polynomial(2).feature_names(frame) == ["1", "√2·u", "√2·v", "u²", "√2·u·v", "v²"]
    assert (LINEAR.on("v") * LINEAR + 4).feature_names(frame) == ["2", "v·u", "v·v"]
    assert kernels.Polynomial(20).dimension(np.ones((1, 100))) == 29_462_227_291_176_635_718_126
    assert GAUSSIAN.dimension(X) is None


@pytest.mark.parametrize(
    "write",
    [
        lambda: -1 * LINEAR,
        lambda: 0 * LINEAR,
        lambda: -LINEAR,
        lambda: LINEAR - GAUSSIAN,
        lambda: 1 - GAUSSIAN,
        lambda: LINEAR + -1,
        lambda: LINEAR**0.5,
        lambda: LINEAR**-1,
        lambda: LINEAR.polynomial([1, -1, 1]),
        lambda: kernels.Bilinear([[1, 2], [2, 1]]),
        lambda: kernels.Bilinear([[1, 0.5], [0, 1]]),
        lambda: kernels.Constant(-1),
        lambda: kernels.Gaussian(sigma=1, gamma=1),
        lambda: kernels.Gaussian(gamma=[1, 0]),
        lambda: kernels.Matern(2),
        lambda: kernels.Polynomial(1.5),
        lambda: kernels.Precomputed() + LINEAR,
        lambda: kernels.Precomputed().normalized(),
        lambda: kernels.Custom(3),
    ],
)
def test_an_invalid_step_is_refused_where_it_is_written(write):
    with pytest.raises(ko.InputError):
        write()


@pytest.mark.parametrize("reach", [1, 3])
def test_the_taylor_bound_is_the_largest_error(reach):
    line, gaussian = np.linspace(-reach, reach, 41)[:, None], kernels.Gaussian(gamma=1)
    for degree in (0, 3, 12):
        features = gaussian.taylor(degree).features(line)
        error = abs(features @ features.T - gaussian(line)).max()
        assert error == pytest.approx(gaussian.taylor(degree).error_bound(line), rel=1e-6)


def test_fourier_features_converge_and_are_seeded():
    gaussian = kernels.Gaussian(sigma=SCALES)
    errors = [abs(gaussian.fourier(size)(NEW, X) - gaussian(NEW, X)).mean() for size in (100, 40_000)]
    assert errors[1] < 0.006 < errors[0] / 5
    assert (gaussian.fourier(9).features(X) == gaussian.fourier(9).features(X)).all()
    assert (gaussian.fourier(9).features(X) != gaussian.fourier(9, random_state=1).features(X)).all()


def test_the_three_verdicts():
    proved = (GAUSSIAN + LINEAR**2).validity(X)
    assert proved.verdict == "valid"
    assert "a sum of valid kernels" in proved.derivation[-1]
    assert Cauchy().validity(X).verdict == "not refuted"
    for scale in (1e-20, 1, 1e20):
        kernel = scale * kernels.Sigmoid(1, 1)
        refuted = kernel.validity(X)
        assert refuted.verdict == "refuted"
        assert refuted.witness @ kernel(X) @ refuted.witness < 0
    assert kernels.Precomputed().validity(1e12 * X @ X.T).verdict == "not refuted"


def test_an_invalid_matrix_is_never_solved():
    hidden = np.diag([1e12, 1e-6, 1e-6])
    hidden[1, 2] = hidden[2, 1] = 2e-6
    with pytest.raises(ko.InputError, match=r"semidefinite.*k.clipped\(X\)"):
        ko.svm(hidden, [0, 1, 0], kernel=kernels.Precomputed())
    with pytest.raises(ko.InputError, match="not symmetric"):
        ko.svm(np.triu(GAUSSIAN(X)), Y, kernel=kernels.Precomputed())
    for kernel in (kernels.Polynomial(3, coef0=-1), kernels.Sigmoid(1, 1).declared_valid()):
        with pytest.raises(ko.InputError, match="semidefinite"):
            ko.svm(X, Y, kernel=kernel)


def test_past_the_full_test_a_kernel_must_be_declared():
    X, y = classification(validity.FULL_TEST_ROWS + 1)
    with pytest.raises(ko.InputError, match=r"more than the 5,000.*declared_valid"):
        ko.svm(X, y, kernel=Cauchy())
    assert "declared valid" in ko.svm(X, y, kernel=2 * Cauchy().declared_valid()).solve().certificate.assumptions[0]


def test_a_clipped_kernel_is_the_nearest_valid_one_and_predicts_consistently():
    sigmoid = kernels.Sigmoid(1, 1)
    values, vectors = np.linalg.eigh(sigmoid(X))
    assert_allclose(sigmoid.clipped(X)(X), vectors * np.maximum(values, 0) @ vectors.T, atol=1e-10)
    solution = ko.svm(X, Y, kernel=sigmoid.clipped(X)).solve(tol=1e-10)
    assert_allclose(np.maximum(0, 1 - Y * solution.decision_function(X + 1e-9)), solution.slack, atol=1e-6)
    from_matrix = ko.svm(sigmoid(X), Y, kernel=kernels.Precomputed().clipped(sigmoid(X))).solve(tol=1e-10)
    assert_allclose(from_matrix.decision_function(sigmoid(NEW, X)), solution.decision_function(NEW), atol=1e-5)


def test_a_precomputed_matrix_equals_its_kernel():
    weights = np.arange(30) % 3
    direct = ko.svm(X, Y, kernel=2 * GAUSSIAN + 1, sample_weight=weights).solve(tol=1e-10)
    model = ko.svm(GAUSSIAN(X), Y, kernel=2 * kernels.Precomputed() + 1, sample_weight=weights)
    for solution in (model.solve(tol=1e-10), model.dual().solve(tol=1e-10)):
        assert_allclose(solution.decision_function(BELLS), direct.decision_function(NEW), atol=1e-5)
    with pytest.raises(ko.InputError, match="one per training row"):
        solution.predict(BELLS[:, 1:])


@pytest.mark.parametrize("kind", [str, set, list])
def test_samples_need_not_be_vectors(kind):
    words, unseen = ["cat", "cart", "tact", "dog", "good", "gold"], ["act", "log"]
    y, letters = [1, 1, 1, 0, 0, 0], "abcdefghijklmnopqrstuvwxyz"

    def indicators(texts):
        return [[letter in text for letter in letters] for text in texts]

    expected = (
        ko.svm(indicators(words), y, kernel=LINEAR.normalized()).solve(tol=1e-10).decision_function(indicators(unseen))
    )
    for kernel in (kernels.Custom(lambda s, t: len(set(s) & set(t))), kernels.Explicit(indicators)):
        model = ko.svm([kind(word) for word in words], y, kernel=kernel.normalized())
        for route in (model, model.dual()):
            assert_allclose(
                route.solve(tol=1e-10).decision_function([kind(word) for word in unseen]), expected, atol=1e-5
            )


def test_text_and_numbers_in_one_frame():
    frame = pd.DataFrame({"city": np.array(["a", "b", "c"])[np.arange(30) % 3], "x": X[:, 0]})
    kernel = kernels.Custom(lambda a, b: a[0] == b[0]).on("city") * GAUSSIAN.on("x")
    expected = (np.arange(30) % 3 == np.arange(30)[:, None] % 3) * GAUSSIAN(X[:, :1])
    assert_allclose(kernel(frame[["x", "city"]], frame), expected)


def test_sparse_distances_keep_their_digits_beside_a_timestamp():
    rows = np.column_stack([1.7e9 + X[:, 0], X[:, 1:] * (X[:, 1:] > 0)])
    for kernel in (GAUSSIAN, kernels.Laplacian(), kernels.Matern(0.5)):
        assert_allclose(kernel(sparse.csr_array(rows)), kernel(rows), rtol=1e-12)
        thin, thick = (ko.svm(given, Y, kernel=kernel).solve() for given in (sparse.csr_array(rows), rows))
        assert thin.objective == pytest.approx(thick.objective, rel=2e-6)


@pytest.mark.parametrize("place", [(0, 1), (899, 3), (450, 899)])
def test_one_asymmetric_entry_is_found_anywhere(place):
    K = kernels.Gaussian(1)(classification(900)[0])
    assert kernels.Precomputed().validity(K)
    K[place] += 1e-9
    assert "not symmetric" in kernels.Precomputed().validity(K).reason


def test_a_power_of_a_power_has_parentheses():
    assert ((kernels.Linear() ** 2) ** 3).feature_names([[1.0]]) == ["(x1²)³"]
