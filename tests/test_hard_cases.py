"""Inputs on which solvers hang, fail or go quietly wrong. The expected optima were computed with 150 digits."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import kernelopt as ko
from kernelopt import kernels, losses
from tests import exact
from tests.samples import classification, regression, routes

FOLDER = Path(__file__).parent / "cases"
CASES = json.loads((FOLDER / "cases.json").read_text())
PRESETS = {"svm": ko.svm, "logistic": ko.kernel_logistic, "ridge": ko.kernel_ridge}
KERNELS = {
    "linear": kernels.Linear,
    "rbf": kernels.Gaussian,
    "polynomial": kernels.Polynomial,
    "sigmoid": kernels.Sigmoid,
}
each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])


def state(case):
    table = np.genfromtxt(FOLDER / f"{case['name']}.csv", delimiter=",", names=True)
    X = np.column_stack([table[name] for name in table.dtype.names if name.startswith("x")])
    parameters = dict(case["kernel"])
    kernel = KERNELS[parameters.pop("type")](**parameters)
    weights = table["weight"] if "weight" in table.dtype.names else None
    return PRESETS[case["model"]](X, table["y"], kernel=kernel, C=float(case["C"]), sample_weight=weights)


def assert_right(solution, expect):
    assert solution.certificate.certified
    assert solution.objective == pytest.approx(expect["objective"], rel=expect["rel_tol"], abs=0)
    assert solution.certificate.dual <= expect["objective"] * (1 + 1e-15)
    if "intercept_interval" in expect:
        assert solution.intercept_interval == pytest.approx(expect["intercept_interval"], abs=1e-5)
    else:  # the gap bounds b only through w, to about its square root
        assert solution.intercept == pytest.approx(expect["intercept"], rel=3 * np.sqrt(expect["rel_tol"]), abs=1e-4)


@each_case
def test_the_engines_get_it_right(case):
    expect = case["expect"]
    if "refusal" in expect:
        with pytest.raises(ko.InputError, match=expect["mentions"]):
            state(case).solve()
    elif case["name"] == "ridge_twins_tiny_penalty" and np.finfo(np.longdouble).nmant <= 52:
        pytest.skip("this needs an np.longdouble that is wider than float64")
    else:
        assert_right(state(case).solve(tol=expect["rel_tol"]), expect)


@each_case
@pytest.mark.parametrize("form", ["primal", "representer", "dual"])
def test_a_form_is_right_or_raises(case, form):
    expect = case["expect"]
    try:
        solution = getattr(state(case), form)().solve(tol=expect.get("rel_tol", 1e-6))
    except ko.InputError as error:
        assert any(
            words in str(error) for words in (expect.get("mentions", "no finite feature"), "no finite feature", "lam=0")
        )
    except ko.NotCertified as error:
        assert error.solution.certificate.dual <= expect["objective"] <= error.solution.objective * (1 + 1e-3)
    else:
        assert_right(solution, expect)


@pytest.mark.parametrize("kernel", [kernels.Linear(), kernels.Polynomial(2)], ids=repr)
def test_not_separable_comes_with_a_point_in_both_hulls(kernel):
    X, y = classification(200, 2, noise=1)
    for route in routes(ko.svm(X, y, kernel=kernel, C=np.inf)):
        with pytest.raises(ko.NoSolution, match="not separable") as caught:
            route.solve()
        mix, features = y * caught.value.witness, kernel.features(X)
        assert (mix >= 0).all()
        assert_allclose([mix[y > 0].sum(), mix[y < 0].sum()], 1)
        assert_allclose(mix[y > 0] @ features[y > 0], mix[y < 0] @ features[y < 0], atol=1e-12)


def test_a_low_rank_matrix_or_conflicting_twins_are_not_separable_either():
    X, y = classification(60, 2, noise=1)
    with pytest.raises(ko.NoSolution, match="convex hulls"):
        ko.svm(X @ X.T, y, kernel=kernels.Precomputed(), C=np.inf).solve()
    X[7, 0], y[7] = X[3, 0], -y[3]
    with pytest.raises(ko.NoSolution, match="rows 3 and 7 are the same point"):
        ko.svm(X, y, kernel=kernels.Gaussian().on([0]), C=np.inf).solve()
    with pytest.raises(ko.NoSolution, match="cannot be interpolated"):
        ko.svr(*regression(), kernel=kernels.Linear(), C=np.inf).solve()


@pytest.mark.parametrize("margin", [1e-3, 1e-6, 1e-9])
def test_a_very_thin_margin_is_found(margin, random):
    X = np.vstack([[[margin, 1], [margin, -1], [-margin, 0]], random.normal(size=(50, 2)) * [1, 0.1]])
    solution = ko.svm(X, X[:, 0] > 0, kernel=kernels.Linear(), C=np.inf).solve()
    assert solution.objective == pytest.approx(0.5 / margin**2, rel=1e-6)


def test_no_minimizer_is_found_even_when_only_some_rows_separate():
    X, y = [[0], [0], [1], [2]], [0, 1, 1, 1]
    for kernel in (kernels.Linear(), kernels.Gaussian()):
        model = ko.kernel_logistic(X, y, kernel=kernel, lam=0)
        for route in (model, model.representer()):
            with pytest.raises(ko.NoSolution, match="no minimizer: a function separates 2 of the 4"):
                route.solve()


def test_a_constant_target_needs_no_function():
    X = regression()[0]
    for model in (
        ko.kernel_ridge(X, np.full(40, 1e9)),
        ko.svr(X, 7 + 0.01 * X[:, 0]),
        ko.svr(X, np.full(40, 7), C=np.inf),
    ):
        for route in routes(model):
            solution = route.solve()
            assert solution.objective == 0
            assert_allclose(solution.predict(X), model.y, atol=0.1)


@pytest.mark.parametrize(
    ("kernel", "scale", "offset", "C"),
    [
        (kernels.Gaussian(gamma=1), 1e-6, 0, 1e12),
        (kernels.Matern(1.5), 1e-5, 5, 1e9),
        (kernels.Gaussian(gamma=1), 1, 1.7e9, 1),
        (kernels.Linear(), [3e7, 1, 1e-3], [1.7e9, 0, 0], 100),
        (kernels.Polynomial(3), 1, 1e9, 1),
    ],
    ids=["nearly constant", "nearly constant Matérn", "offset", "timestamps", "cubic at an offset"],
)
@pytest.mark.parametrize("loss", [losses.Hinge(), losses.Logistic(), losses.Squared()], ids=repr)
def test_digits_are_not_lost_before_solving(kernel, scale, offset, C, loss):
    X, y = classification(25, noise=1)
    model = ko.Model(X * scale + offset, y if loss.classifies else y + 1e9, kernel=kernel, loss=loss, C=C)
    solution = model.solve()
    primal, dual = exact.bounds(model, solution)
    assert primal - dual <= 1e-6 * primal
    assert solution.objective == pytest.approx(primal, rel=1e-6, abs=0)


def test_a_large_added_constant_changes_nothing_beside_an_intercept():
    X, y = classification()
    plain, shifted = (ko.svm(X, y, kernel=kernels.Gaussian() + c, C=10).solve(tol=1e-10) for c in (0, 1e15))
    assert_allclose(shifted.decision_function(X), plain.decision_function(X), atol=1e-5)
    assert shifted.intercept == pytest.approx(plain.intercept, abs=1e-5)


@pytest.mark.parametrize("kernel", [kernels.Linear(), kernels.Gaussian(gamma=0.1)], ids=repr)
@pytest.mark.parametrize("loss", [losses.Hinge(), losses.Logistic()], ids=repr)
def test_a_huge_c_on_a_low_rank_kernel_does_not_stall(kernel, loss):
    X, y = classification(5000, 2, noise=1)
    solution = ko.Model(X, y, kernel=kernel, loss=loss, C=1e6).solve()
    assert solution.certificate.certified
    risk = loss.value(loss.margin - y * solution.decision_function(X)).sum()
    assert 1e6 * risk == pytest.approx(solution.objective, rel=1e-2)
