"""Features that rounding hides: beside a far larger column, or in the powers of a date."""

from contextlib import suppress

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.preprocessing import PolynomialFeatures

import kernelopt as ko
from kernelopt import constraints, kernels, losses
from kernelopt.estimators import KernelRidge

LINEAR = kernels.Linear()


def words_and_price(rows, width, price=2e7):
    random = np.random.default_rng(0)
    words = sparse.random_array((rows, width), density=10 / width, rng=random).ceil()
    prices = np.round(price * random.lognormal(0, 0.7, (rows, 1)))
    return sparse.hstack([words, sparse.csr_array(prices)], "csr"), words @ random.normal(size=width) + prices[
        :, 0
    ] / price


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("as_dense", [True, False])
def test_least_squares_equals_numpy(as_dense, intercept):
    X, y = words_and_price(100, 3000)
    X, y = sparse.vstack([X, (X[:40] + X[40:80]) / 2], "csr"), np.append(y, y[:40])
    columns = np.c_[X.toarray() / np.append(np.ones(3000), 2e7), np.ones((140, int(intercept)))]
    solution = ko.kernel_ridge(X.toarray() if as_dense else X, y, kernel=LINEAR, lam=0, intercept=intercept).solve()
    assert_allclose(solution.predict(X), columns @ np.linalg.lstsq(columns, y)[0], atol=1e-6)


def test_separable_rows_have_no_logistic_minimizer():
    X, y = words_and_price(100, 3000)
    with pytest.raises(ko.NoSolution):
        ko.kernel_logistic(X, y > 1, kernel=LINEAR, lam=0).solve()


@pytest.mark.parametrize("setting", [{"C": np.inf}, {"lam": 0}], ids=str)
def test_a_gram_matrix_that_has_lost_features_proves_nothing(setting):
    X, y = words_and_price(100, 80)
    words = X[:, :-1].toarray()
    assert np.linalg.matrix_rank((words @ words.T + 1) ** 2) == 100  # so the targets can be interpolated
    with pytest.raises(ko.NotCertified):
        ko.kernel_ridge(X, y, kernel=kernels.Polynomial(2), **setting).solve()


def test_a_users_kernel_of_unclear_rank_is_not_called_inseparable():
    random = np.random.default_rng(0)
    gaussian = kernels.Custom(lambda a, b: np.exp(-((a - b.T) ** 2)), vectorized=True)
    with pytest.raises(ko.NotCertified):
        ko.svm(
            random.normal(size=(100, 1)), random.random(100) > 0.5, kernel=gaussian, C=np.inf, intercept=False
        ).solve()


@pytest.mark.parametrize("loss", [losses.Hinge(), losses.EpsilonInsensitive(0.1), losses.Logistic()], ids=repr)
def test_a_penalized_model_is_certified_with_its_large_column_all_but_free(loss):
    X, y = words_and_price(100, 3000)
    y, options = y > 1 if loss.classifies else y, {"kernel": LINEAR, "loss": loss}
    smaller = X @ sparse.diags_array(np.append(np.ones(3000), 1e-4))
    expected = ko.Model(smaller, y, **options).primal().solve("CLARABEL").objective
    assert_allclose(ko.Model(X, y, **options).solve().objective, expected, rtol=3e-6)


def test_a_polynomial_too_wide_to_compute_is_certified_on_rows_of_low_rank(random):
    plane, y = random.normal(size=(100, 2)), random.normal(size=100)
    X, options = plane @ random.normal(size=(2, 400)) / 20, {"kernel": kernels.Polynomial(3), "lam": 0}
    columns = PolynomialFeatures(3).fit_transform(plane)
    assert_allclose(
        ko.kernel_ridge(X, y, **options).solve().predict(X), columns @ np.linalg.lstsq(columns, y)[0], atol=1e-6
    )


def test_an_empty_row_has_no_margin_without_an_intercept():
    X, y = words_and_price(300, 3000, price=0.01)
    X = sparse.vstack([X[:7], 0 * X[:1], X[8:]], "csr")
    with pytest.raises(ko.NoSolution, match="rows 7 cancel"):
        ko.svm(X, y > 0, kernel=LINEAR, C=np.inf, intercept=False).solve()


def test_a_parabola_in_one_minute_of_timestamps_is_found():
    seconds = np.arange(60.0)
    y = (seconds / 17 - 2) ** 2 + np.cos(seconds)
    solution = ko.kernel_ridge(1.7e9 + seconds[:, None], y, kernel=kernels.Polynomial(2), lam=0).solve()
    assert_allclose(solution.predict(solution.points), np.polyval(np.polyfit(seconds, y, 2), seconds), atol=1e-6)


@pytest.mark.parametrize("days", [1, 7])
def test_a_parabola_separates_timestamps(days, random):
    share = random.random(150)
    X, y = np.round(1.7e9 + 86_400 * days * share[:, None]), np.abs(share - 0.5) > 0.25
    assert (ko.svm(X, y, kernel=kernels.Polynomial(2), C=np.inf).solve().predict(X) == y).all()


def test_a_conflict_is_found_on_very_many_columns():
    X, y = words_and_price(20, 3000)
    pins = constraints.value_at(sparse.vstack([X[:2], (X[:1] + X[1:2]) / 2]), [1, 1, -9], [9, 9, 0])
    with pytest.raises(ko.NoSolution, match="cannot hold together"):
        ko.kernel_ridge(X, y, kernel=LINEAR).subject_to(pins)


def test_a_cubic_separates_hourly_timestamps():
    hours = np.arange(24)
    X, y = 1.7e9 + 3600 * hours[:, None], (hours - 4.5) * (hours - 11.5) * (hours - 18.5) > 0
    assert (ko.svm(X, y, kernel=kernels.Polynomial(3), C=np.inf).solve().predict(X) == y).all()


@pytest.mark.parametrize(
    ("kernel", "Z"),
    [
        (kernels.Polynomial(5), np.arange(2015.0, 2021)[:, None]),
        (kernels.Custom(lambda a, b: a @ b.T, vectorized=True), np.array([[5e6, 2], [5e6, 3]])),
    ],
)
def test_pins_that_some_function_meets_are_not_called_conflicting(kernel, Z):
    values = (-1.0) ** np.arange(len(Z))
    model = ko.kernel_ridge(Z, values, kernel=kernel).subject_to(constraints.value_at(Z, values, values))
    with suppress(ko.NotCertified):
        assert_allclose(model.solve().predict(Z), values, atol=1e-4)


@pytest.mark.parametrize("centers", [30, 100])
def test_a_gram_matrix_that_hides_a_column_is_refused_and_a_network_does_without_it(centers):
    X = np.c_[np.random.default_rng(0).integers(10**5, 10**7, 200), np.eye(3)[np.arange(200) % 3]]
    with pytest.raises(ko.InputError, match="hides the smaller features"):
        LINEAR.empirical(X[:centers])
    assert_array_equal(ko.rbf_network(X, X[:, 1], kernel=LINEAR, centers=X[:centers]).solve().predict(X), X[:, 1])
    assert LINEAR.empirical(X * [1, 1e6, 1e6, 1e6]).dimension(X) == 4


def test_a_certificate_names_the_rank_of_the_centers():
    X, y = ko.datasets.moons()
    (scope,) = ko.rbf_network(X, y, kernel=LINEAR, centers=10).solve().certificate.assumptions
    assert "10 centers, in the 2 directions" in scope


def test_ridge_without_a_penalty_is_least_squares_where_it_cannot_interpolate(random):
    X, y = random.normal(size=(30, 3)), random.normal(size=(30, 2))
    assert_allclose(KernelRidge(alpha=0).fit(X, y).predict(X), X @ np.linalg.lstsq(X, y)[0], atol=1e-9)
