"""A few huge targets, such as codes for missing values, must not spoil a fit whose loss resists them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import svm

import kernelopt as ko
from kernelopt import kernels, losses

RANDOM = np.random.default_rng(0)
X, NEW = RANDOM.normal(size=(2, 600, 4))
CLEAN = X @ [1, -1, 0.5, 0] + 0.1 * RANDOM.normal(size=len(X))
GAUSSIAN = kernels.Gaussian(gamma=0.1)
LOSSES = [losses.EpsilonInsensitive(), losses.Huber(), losses.Pinball(0.7)]


def spoiled(size):
    return np.concatenate([[size, size, -size], CLEAN[3:]])


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_svr_agrees_with_scikit_learn(kernel):
    y = spoiled(999_999_999)
    theirs = svm.SVR(kernel=kernel, tol=1e-7).fit(X, y).predict(NEW)
    assert ko.estimators.SVR(kernel=kernel).fit(X, y).predict(NEW) == pytest.approx(theirs, abs=2e-3)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.sampled_from(LOSSES), st.floats(3, 36), st.booleans(), st.sampled_from([{"C": 1}, {"lam": 0.002}]))
def test_how_far_out_they_lie_changes_only_the_objective(loss, digits, intercept, weight):
    def solve(y, tol=1e-6):
        return ko.Model(X, y, kernel=GAUSSIAN, loss=loss, intercept=intercept, **weight).solve(tol)

    y, near = spoiled(10**digits), solve(spoiled(20), 1e-10)
    found = solve(y)
    assert found.predict(NEW) == pytest.approx(near.predict(NEW), abs=0.01)
    scores = near.decision_function(X)
    more = (loss.value(y - scores) - loss.value(spoiled(20) - scores)).sum() / (1 if "C" in weight else len(X))
    optimum = near.objective + more
    assert found.certificate.certified
    assert found.certificate.dual <= optimum and found.objective == pytest.approx(optimum, rel=1e-6)


def test_a_function_that_follows_far_targets_is_not_held_back():
    y = CLEAN + 1e7 * (X[:, 0] > 1.2)  # the 99th percentile lies among them
    model = ko.Model(np.zeros((len(y), 1)), y, kernel=kernels.Linear(), loss=losses.Pinball(0.99))
    assert model.solve().intercept == pytest.approx(np.quantile(y, 0.99), abs=10)
    network = ko.rbf_network(np.zeros((len(y), 1)), y, kernel=GAUSSIAN, centers=1, loss=losses.Pinball(0.99))
    assert network.solve(solver="streaming").intercept == pytest.approx(np.quantile(y, 0.99), abs=10)


def test_a_solve_cut_short_goes_on():
    model = ko.svr(X, spoiled(1e9), kernel=kernels.Linear())
    solution = model.solve(max_iter=1)
    for _ in range(60):
        if solution.certificate.certified:
            break
        solution = model.solve(max_iter=3, warm_start=solution)
    assert solution.certificate.certified
    assert solution.w == pytest.approx(model.solve().w, abs=1e-3)


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
def test_streamed_rows(loss):
    def network(size):
        return ko.rbf_network(X, spoiled(size), kernel=GAUSSIAN, centers=20, loss=loss)

    streamed = network(1e9).solve(solver="streaming")
    assert streamed.predict(NEW) == pytest.approx(network(20).solve(1e-10).predict(NEW), abs=0.01)
    assert streamed.certificate.certified and streamed.objective == pytest.approx(network(1e9).solve().objective)


@pytest.mark.parametrize("form", ["primal", "dual"])
def test_forms_tighten_their_tolerance(form):
    def model(size):
        return ko.svr(X[:200], spoiled(size)[:200], kernel=kernels.Linear())

    assert getattr(model(1e9), form)().solve().w == pytest.approx(model(20).solve().w, abs=0.01)


def test_a_form_that_cannot_reach_the_other_rows_says_why():
    with pytest.raises(ko.NotCertified, match="huge targets"):
        ko.svr(X[:40], spoiled(1e20)[:40]).dual().solve()


@pytest.mark.parametrize("solver", [None, "streaming"])
def test_large_targets_that_the_function_fits_are_no_outliers(solver):
    y = np.where(X[:, 0] > 0.5, 1000 + CLEAN, 1e-6 * CLEAN)
    model = ko.rbf_network(X, y, kernel=GAUSSIAN, centers=20, loss=losses.Pinball(0.9), C=100)
    solution = None
    for _ in range(20):
        if (solution := model.solve(solver=solver, max_iter=10, warm_start=solution)).certificate.certified:
            break
    assert solution.certificate.certified and solution.objective == pytest.approx(
        model.primal().solve().objective, 2e-6
    )


def test_paths_and_constraints():
    def models(size):
        model = ko.svr(X, spoiled(size), kernel=GAUSSIAN)
        pinned = model.subject_to(ko.constraints.value_at(NEW[:1], lower=0, upper=0))
        return [*model.path(C=[0.3, 1, 3]), pinned.solve()]

    for far, near in zip(models(1e9), models(20), strict=True):
        assert far.predict(NEW) == pytest.approx(near.predict(NEW), abs=0.01)


@pytest.mark.parametrize("loss", [losses.EpsilonInsensitive(0), losses.Pinball(0.5)], ids=repr)
def test_constant_targets(loss):
    model = ko.Model(X[:20], np.full(20, 3.0), loss=loss, C=0.1)
    for solution in (model.solve(), model.dual().solve(), *model.path(C=[0.01, 1])):
        assert solution.predict(NEW) == pytest.approx(3)


MANY = {
    "nearly half": (losses.EpsilonInsensitive(), 0.48, [1], 1),
    "most, but light": (losses.EpsilonInsensitive(), 0.6, [1], 0.1),
    "most, on the cheap side": (losses.Pinball(0.9), 0.6, [-1], 1),
    "most, on both sides": (losses.EpsilonInsensitive(), 0.6, [-1, 1], 1),
    "a sixth": (losses.Huber(), 0.16, [1], 1),
}


@pytest.mark.parametrize("solver", [None, "streaming"])
@pytest.mark.parametrize(("loss", "share", "signs", "weight"), MANY.values(), ids=MANY)
def test_many_placeholder_targets(loss, share, signs, weight, solver):
    random = np.random.default_rng(1)
    rows, missing = random.normal(size=(1500, 2)), random.permutation(1500) < share * 1500
    y, sides = np.sin(rows[:, 0]) + 0.1 * random.normal(size=1500), random.choice(signs, 1500)

    def fit(placeholder, **options):
        settings = {"centers": 15, "loss": loss, "C": 0.1, "sample_weight": np.where(missing, weight, 1)}
        return ko.rbf_network(rows, np.where(missing, sides * placeholder, y), **settings).solve(**options)

    expected = fit(100, tol=1e-11).predict(rows)
    assert np.abs(fit(1e9, solver=solver).predict(rows) - expected).max() < 0.02
