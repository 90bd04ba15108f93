import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import kernelopt as ko
from kernelopt import kernels, losses, verify
from tests import exact
from tests.nasty import nasty_model
from tests.samples import LOSSES, classification, model_for, regression

QUADRATIC = kernels.Polynomial(2)


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
@pytest.mark.parametrize("kernel", [QUADRATIC, kernels.Gaussian()], ids=repr)
def test_a_perturbed_answer_fails_its_certificate(loss, kernel, random):
    model = model_for(loss, kernel=kernel)
    good = model.solve(tol=1e-9)
    assert model.certify(alpha=good.alpha, coef=good.coef).certificate.certified
    jolt = 1 + 0.05 * random.normal(size=40)
    for bad in (
        model.certify(alpha=good.alpha * jolt, coef=good.coef),
        model.certify(alpha=good.alpha, coef=good.coef * jolt),
    ):
        assert not bad.certificate.certified
        assert bad.certificate.dual <= good.objective <= bad.certificate.primal * (1 + 1e-9)
        assert not verify.kkt(bad).holds


@given(st.sampled_from(LOSSES[:-1]), st.booleans(), st.integers(0, 1000), st.sampled_from([1e-3, 0.3, 10]))
def test_the_bounds_of_any_candidate_are_true_in_exact_arithmetic(loss, intercept, seed, size):
    random = np.random.default_rng(seed)
    kernel = [QUADRATIC, kernels.Gaussian(gamma=0.4)][seed % 2]
    model = model_for(loss, 8, 2, seed, kernel=kernel, C=2, intercept=intercept)
    optimum = model.solve(tol=1e-9)
    guess = model.certify(
        alpha=optimum.alpha + size * random.normal(size=8), coef=optimum.coef + size * random.normal(size=8)
    )
    primal, dual = exact.bounds(model, guess, enough=np.inf)
    assert guess.certificate.primal == pytest.approx(primal, rel=1e-11)
    assert max(guess.certificate.dual, 0) == pytest.approx(dual, abs=1e-11 * primal)
    assert guess.certificate.dual <= optimum.objective


@pytest.mark.parametrize("seed", range(60))
def test_certified_answers_to_nasty_problems_are_right_in_exact_arithmetic(seed):
    model = nasty_model(seed, most_rows=16)
    try:
        solution = model.solve()
    except ko.NotCertified as error:
        assert not error.solution.certificate.certified
        pytest.skip("an honest refusal; benchmarks.stress counts these")
    primal, dual = exact.bounds(model, solution)
    assert primal - dual <= 1e-6 * primal
    assert solution.objective == pytest.approx(dual, rel=1e-6, abs=0)


def test_the_shares_locate_the_gap():
    model = model_for(losses.Hinge(), lam=0.01)
    good = model.solve(tol=1e-10)
    rough = model.certify(alpha=0.9 * good.alpha).certificate
    assert rough.shares.sum() + rough.stationarity**2 * rough.primal == pytest.approx(rough.gap, rel=1e-9)
    assert (rough.shares >= 0).all()
    assert rough.gap == pytest.approx(rough.primal - rough.dual)


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
@pytest.mark.parametrize("seed", range(3))
def test_the_intercept_interval_is_the_set_of_minimizers(loss, seed):
    model = model_for(loss, 10, seed=seed, C=0.01)
    solution = model.solve()
    scores = solution.decision_function(model.X) - solution.intercept

    def risk(b):
        return loss.value(loss.margin - model.y * (scores + b) if loss.classifies else model.y - scores - b).sum()

    low, high = solution.intercept_interval
    assert risk(low) == pytest.approx(risk(high), abs=1e-12)
    assert min(risk(low - 1e-4), risk(high + 1e-4)) > risk(solution.intercept) + 1e-11


def test_huber_reports_a_flat_stretch():
    solution = ko.Model([[0.0], [0.0]], [-5, 5], loss=losses.Huber(1)).solve()
    assert solution.intercept_interval == pytest.approx((-4, 4))


def test_screened_scores_give_the_same_certificate_as_plain_ones():
    X, y = classification(5000, 4, noise=0.1)
    model = ko.svm(X, y, C=5)
    solution = model.solve()
    K = model.kernel(X, X[solution.support])
    scores = K @ solution.coef[solution.support]
    slack = np.maximum(0, 1 - y * (scores + solution.intercept))
    assert_allclose(solution.slack, slack, atol=1e-9)
    assert solution.objective == pytest.approx(solution.coef @ scores / 2 + 5 * slack.sum(), rel=1e-11)
    signed = (solution.alpha * y)[solution.support]
    assert solution.certificate.dual == pytest.approx(
        solution.alpha.sum() - signed @ K[solution.support] @ signed / 2, rel=1e-8
    )


def test_what_is_not_proved_exactly_is_said():
    X, y = regression(10)
    assert "primal infeasibility" in str(ko.kernel_ridge(X, y, C=np.inf).solve())
    assert "dual infeasibility" in str(ko.kernel_ridge(X, y, kernel=kernels.Linear(), lam=0).solve())
    assert ko.kernel_ridge(X, y).solve().certificate.assumptions == ()


def test_an_unreachable_tolerance_raises_with_the_best_solution():
    model = model_for(losses.Hinge())
    with pytest.raises(ko.NotCertified, match="tol=1e-20") as caught:
        model.solve(tol=1e-20)
    assert caught.value.solution.objective == pytest.approx(model.solve(tol=1e-10).objective, rel=1e-10)


def test_a_candidate_keeps_its_function_or_is_refused():
    (X, y), kernel = ko.datasets.moons(40), kernels.Polynomial(2)
    model = ko.svm(X, y, kernel=kernel, sample_weight=(weights := np.arange(40) > 0))
    alpha, coef = (best := model.solve()).alpha, best.coef + 0.01 * weights
    given = model.certify(alpha=alpha, coef=coef)
    assert kernel(X) @ given.coef == pytest.approx(kernel(X) @ coef)
    with pytest.raises(ko.InputError, match=r"coef\[0\] is not 0"):
        model.certify(alpha=alpha, coef=coef + 1)
    with pytest.raises(ko.InputError, match="outside the span"):
        _ = ko.svm(X[:3], [0, 1, 0], kernel=kernel).certify(alpha=[1, 2, 1], w=np.ones(6)).coef


def test_rows_beyond_hubers_delta_are_bounded():
    X, y = ko.datasets.wave(300)
    solution = ko.Model(X, y + 100, loss=losses.Huber(0.1), lam=0.01, intercept=False).solve()
    assert len(solution.bounded) == np.sum(np.abs(y + 100 - solution.predict(X)) > 0.1) == 300


@pytest.mark.parametrize(
    ("rows", "loss", "options"),
    [
        (50, losses.EpsilonInsensitive(0.1), {"kernel": kernels.Linear()}),
        (100, losses.Pinball(0.9), {"kernel": kernels.Linear()}),
        (10, losses.Pinball(0.8), {"C": 0.1}),
    ],
)
def test_rows_with_a_loss_are_bounded_on_every_route(rows, loss, options):
    model = ko.Model(*ko.datasets.wave(rows), loss=loss, **options)
    for solution in (model.solve(), model.dual().solve(), model.representer().solve()):
        assert solution.bounded.tolist() == np.flatnonzero(solution.slack > 1e-4).tolist()


def test_a_network_whose_terms_would_cancel_is_refused(random):
    X = random.normal([0, 0, 5e4], [1, 1, 2e4], (40, 3))
    solution = ko.kernel_ridge(X, X[:, 0] + X[:, 1] ** 2, kernel=QUADRATIC).solve()
    assert np.abs(QUADRATIC(X) @ solution.coef + solution.intercept - solution.predict(X)).max() > 1
    with pytest.raises(ko.InputError, match="Standardize"):
        solution.network()


def test_a_network_may_be_zero_at_most_of_its_centers():
    x, spike = np.arange(41)[:, None], np.eye(41)[20]
    network = ko.kernel_ridge(x, spike, kernel=kernels.Gaussian(sigma=2), C=np.inf).solve().network()
    assert_allclose(network.activations(x) @ network.weights + network.bias, spike, atol=1e-6)
