"""Users' own kernels and samples, written as people write them: each is solved as it stands, or refused."""

import pickle
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn import svm

import kernelopt as ko
from kernelopt import estimators, kernels, losses
from tests.samples import regression

(X, y), Z = regression(150), regression(20, seed=1)[0]


def ridge_by_hand(gram, X=X, y=y, Z=Z):
    return gram(Z, X) @ np.linalg.solve(gram(X, X) + np.eye(len(X)), y)


def ridge(kernel):
    return ko.kernel_ridge(X, y, kernel=kernel, intercept=False).solve(tol=1e-12)


def squared(A, B):
    return cdist(A, B, "sqeuclidean")


class Heavy:
    def profile(self, d2):
        return 1 / (1 + d2)


class Mixed(Heavy, kernels.Gaussian):
    pass


class Spiky(kernels.Gaussian):
    def profile(self, d2):
        return np.exp(-(d2**0.1))


class Nugget(kernels.Radial):
    steepness = 1.0

    def profile(self, d2):
        return np.exp(-d2) + (d2 == 0)


class Quadratic(kernels.Linear):
    def profile(self, s):
        return (1 + s) ** 2


class Cubed(kernels.Polynomial):
    def profile(self, s):
        return s**3


class Tiled(kernels.Gaussian):
    def gram(self, A, B):
        return A @ B.T


@pytest.mark.parametrize(
    ("kernel", "gram"),
    [
        (Mixed(), lambda A, B: 1 / (1 + squared(A, B) / (3 * X.var()))),
        (Spiky(gamma=1), lambda A, B: np.exp(-(squared(A, B) ** 0.1))),
        (Nugget(), lambda A, B: np.exp(-squared(A, B)) + (squared(A, B) == 0)),
        (Quadratic(), lambda A, B: (1 + A @ B.T) ** 2),
        (Cubed(2), lambda A, B: (A @ B.T) ** 3),
        (Tiled(), lambda A, B: A @ B.T),
    ],
    ids=lambda part: type(part).__name__,
)
def test_a_subclass_is_solved_with_its_own_values(kernel, gram):
    assert_allclose(ridge(kernel).predict(Z), ridge_by_hand(gram), atol=1e-6)
    assert type(kernel).__name__ in str(kernel)


def test_a_subclass_of_linear_serves_several_targets():
    fitted = estimators.KernelRidge(kernel=Quadratic(), tol=1e-12).fit(X, targets := np.column_stack([y, y**2]))
    assert_allclose(fitted.predict(Z), ridge_by_hand(lambda A, B: (1 + A @ B.T) ** 2, y=targets), atol=1e-6)


def test_a_subclass_inherits_no_proof_and_no_features():
    class Cut(kernels.Gaussian):
        def profile(self, d2):
            return np.exp(-d2) * (d2 < 1)

    with pytest.raises(ko.InputError, match="not a valid kernel"):
        ridge(Cut(gamma=1))
    with pytest.raises(ko.InputError, match="no longer a Gaussian"):
        Cut(gamma=1).fourier(10)


def test_a_subclass_that_leaves_the_values_alone_keeps_them():
    class Named(kernels.Polynomial):
        pass

    assert Named(2).validity().verdict == "valid" and Named(2).dimension(X) == 10


@pytest.mark.parametrize(
    "kernel",
    [
        kernels.Gaussian(gamma=0.5).after(lambda A: A - A.mean(axis=0)),
        kernels.Explicit(lambda A: A / np.abs(A).max()),
        kernels.Linear().weighted(lambda A: np.full(len(A), 1 / len(A))),
        kernels.Custom(lambda A, B: A @ B.T / len(B), vectorized=True),
    ],
)
def test_a_function_that_looks_at_the_whole_batch_is_refused(kernel):
    for state in (ko.kernel_ridge, ko.rbf_network):
        with pytest.raises(ko.InputError, match="each row on its own"):
            state(X, y > 0, kernel=kernel)


class Adjustable(kernels.Radial):
    def __init__(self, rate):
        self.rate = rate

    def profile(self, d2):
        return 1 / (1 + self.rate * d2)


def test_changing_a_kernel_leaves_earlier_models_alone(tmp_path):
    one, two = Adjustable(1.0), Adjustable(3.0)
    expected = ridge_by_hand(lambda A, B: 1 / (1 + squared(A, B)) + 2 / (1 + 3 * squared(A, B)))
    fitted = [ridge(kernel := one + 2 * two), estimators.KernelRidge(kernel=kernel, tol=1e-12).fit(X, y)]
    for model in fitted[:2]:
        model.save(tmp_path / "model")
        fitted.append(ko.load(tmp_path / "model", kernel=kernel))
    one.rate = 20.0
    for model in fitted:
        assert_allclose(model.predict(Z), expected, atol=1e-6)


def test_changing_a_loss_leaves_earlier_models_alone():
    class Adjustable(losses.Piecewise):
        q = 1.0

    model = ko.Model(X, y, loss=(loss := Adjustable()))
    loss.q = 5.0
    assert model.solve().objective == pytest.approx(ko.kernel_ridge(X, y).solve().objective, rel=2e-6)


def test_a_subclass_of_default_width_is_saved_with_it(tmp_path):
    for model in (ridge(Mixed()), estimators.KernelRidge(kernel=Mixed()).fit(X, y)):
        model.save(tmp_path / "model")
        assert_allclose(ko.load(tmp_path / "model", kernel=Mixed()).predict(Z), model.predict(Z))


def test_a_kernel_may_be_generic_have_slots_and_forward_attributes():
    class Wrapping[Settings](kernels.Kernel):
        __slots__ = ("settings",)

        def __init__(self, settings):
            self.settings = settings

        def __getattr__(self, name):
            return getattr(self.settings, name)

        def gram(self, A, B):
            return np.exp(-self.rate * squared(A, B))

    found = ridge(Wrapping[Adjustable](Adjustable(2.0))).predict(Z)
    assert_allclose(found, ridge_by_hand(lambda A, B: np.exp(-2 * squared(A, B))), atol=1e-6)


def test_a_list_of_numpy_booleans_is_a_mask():
    assert_allclose(kernels.Linear().on([*np.array([True, False, True])])(pd.DataFrame(X)), X[:, ::2] @ X[:, ::2].T)


def test_a_class_attribute_that_would_be_ignored_is_refused():
    class Upper(losses.Pinball):
        tau = 0.9

    with pytest.raises(ko.InputError, match="Upper sets tau"):
        ko.Model(X, y, loss=Upper())
    assert ko.Model(X, y, loss=Upper(0.9)).loss.upper == 0.9


@pytest.mark.parametrize("profile", [lambda self, d2: np.sin(d2) / d2, lambda self, d2: 1.0])
def test_a_broken_profile_is_named(profile):
    with pytest.raises(ko.InputError, match=r"Broken\.profile gives"):
        ridge(type("Broken", (kernels.Radial,), {"profile": profile})())


def test_an_estimator_passes_on_the_numbers_in_mixed_samples():
    samples, targets = [("a", 0), ("a", 1), ("b", 0), ("b", 1)], np.array([0, 5, 0, 5])

    def alike(a, b):
        return float(a[0] == b[0]) + float(a[1] == b[1] == 1)

    expected = ridge_by_hand(lambda A, B: np.array([[alike(a, b) for b in B] for a in A]), samples, targets, samples)
    assert_allclose(estimators.KernelRidge(kernel=alike).fit(samples, targets).predict(samples), expected)


def shared_items(A, B):
    return np.array([[len({*np.ravel([*a])} & {*np.ravel([*b])}) for b in B] for a in A], float)


@pytest.mark.parametrize(
    "samples",
    [
        ["ab", "abc", "b", "bc", "cd", "d"],
        [[1, 2], [1, 2, 3], [2], [2, 3], [3, 4], [4]],
        np.random.default_rng(0).integers(0, 9, (6, 2, 2)),
    ],
    ids=["strings", "ragged", "clouds"],
)
def test_estimators_take_the_samples_that_scikit_learn_does(samples):
    labels, K = [0, 0, 1, 1, 2, 2], shared_items(samples, samples)
    expected = svm.SVC(kernel="precomputed", tol=1e-9).fit(K, labels).decision_function(K)
    fitted = estimators.SVC(kernel=shared_items).fit(samples, labels)
    assert_allclose(fitted.decision_function(samples), expected, atol=1e-5)
    assert_allclose(fitted.decision_function(samples[1:2]), expected[1:2], atol=1e-5)
    assert estimators.SVCCV(kernel=shared_items, cv=2, Cs=2).fit(samples, labels).scores_.shape == (2, 2)


def test_files_from_before_these_fixes_predict_as_they_did():
    folder, X = Path(__file__).parent / "saved" / "before_0_2_5", np.array([[0, 1], [1, 3], [2, 0], [3, 2]])
    as_linear = ridge_by_hand(lambda A, B: A @ B.T, X, [1, 2, 0, 4], X)
    assert_allclose(ko.load(folder / "subclass.ko", kernel=Quadratic()).predict(X), as_linear)

    def agreements(a, b):
        return float(sum(p == q for p, q in zip(a, b, strict=True)))

    samples, K = [["a", 0], ["a", 1], ["b", 0]], np.array([[2, 1, 1], [1, 2, 0], [1, 0, 2]])
    loaded = ko.load(folder / "mixed.ko", kernel=kernels.Custom(agreements))
    assert_allclose(loaded.predict(samples), K @ np.linalg.solve(K + np.eye(3), [1, 2, 4]))


def test_a_file_from_before_these_fixes_can_be_saved_and_pickled_again(tmp_path):
    loaded = ko.load(Path(__file__).parent / "saved" / "before_0_2_5" / "subclass.ko", kernel=Quadratic())
    loaded.save(tmp_path / "again.ko")
    for copy in (ko.load(tmp_path / "again.ko", kernel=Quadratic()), pickle.loads(pickle.dumps(loaded))):
        assert_allclose(copy.predict(Z[:, :2]), loaded.predict(Z[:, :2]))


def test_an_estimator_from_before_these_fixes_refits_with_the_kernel_as_written():
    loaded = ko.load(Path(__file__).parent / "saved" / "before_0_2_5" / "estimator.ko", kernel=Quadratic())
    rows, targets = np.array([[0, 1], [1, 3], [2, 0], [3, 2]]), [1, 2, 0, 4]
    assert_allclose(loaded.predict(rows), ridge_by_hand(lambda A, B: A @ B.T, rows, targets, rows))
    assert_allclose(loaded.fit(X, y).predict(Z), ridge_by_hand(Quadratic()))


def test_a_column_of_samples_is_not_taken_for_samples_of_one_item():
    words = ["ab", "bc", "cd", "ad", "abc", "d"]
    fitted = estimators.KernelRidge(kernel=kernels.Custom(lambda a, b: len({*a} & {*b}))).fit(words, np.arange(6))
    with pytest.raises(ValueError, match="shape"):
        fitted.predict(np.array(words)[:, None])


def single_gram(A, B):
    return A.astype(np.float32) @ B.astype(np.float32).T


def test_a_gram_matrix_in_float32_gives_what_its_features_give():
    fitted = estimators.KernelRidge(kernel="precomputed").fit(single_gram(X, X), y)
    assert not kernels.Precomputed().validity(single_gram(X, X))
    assert_allclose(fitted.predict(single_gram(Z, X)), ridge_by_hand(lambda A, B: A @ B.T), atol=1e-3)
    assert "float32" in fitted.solutions_[0].certificate.assumptions[0]


@pytest.mark.parametrize("penalty", [{"C": 1e6}, {"C": np.inf}, {"lam": 0}])
def test_float32_is_refused_where_its_rounding_would_shape_the_answer(penalty):
    with pytest.raises(ko.InputError, match="float64 features"):
        ko.svm(single_gram(X, X), y > 0, kernel=kernels.Precomputed(), **penalty).solve()


def test_an_indefinite_matrix_in_float32_is_still_refused():
    with pytest.raises(ko.InputError, match="not a valid kernel"):
        ko.svm(np.tanh(single_gram(X, X)), y > 0, kernel=kernels.Precomputed())


def test_the_limit_on_float32_counts_a_factor_on_the_kernel():
    with pytest.raises(ko.InputError, match="float64 features"):
        ko.svm(single_gram(X, X), y > 0, kernel=1e6 * kernels.Precomputed()).solve()


def test_counts_have_no_rounding_to_forgive():
    counts = np.round(300 * X) @ np.round(300 * X).T
    counts[0, 1] += 1
    with pytest.raises(ko.InputError, match="not symmetric"):
        ko.svm(counts, y > 0, kernel=kernels.Precomputed())


def test_a_kernel_prints_its_numbers():
    @dataclass(frozen=True)
    class Rational(kernels.Radial):
        power: float

        def profile(self, d2):
            return (1 + d2) ** -self.power

    assert str(Rational(0.5)) == "k(a, b) = Rational[power=0.5](a, b)"


def test_a_kernel_for_positive_rows_is_told_which_rows_refute_it():
    brownian = kernels.Custom(lambda a, b: min(a[0], b[0]))
    with pytest.raises(AssertionError, match="give some as X"):
        ko.testing.check_kernel(brownian)
    ko.testing.check_kernel(brownian, np.linspace(0.1, 1, 12)[:, None])
