import numpy as np
import pytest
from scipy.linalg import null_space
from sklearn.linear_model import LinearRegression

import kernelopt as ko
from kernelopt import kernels, losses, verify
from problems.example import quadratic_features
from tests.samples import LOSSES, classification, model_for, regression

QUADRATIC = kernels.Polynomial(2)


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
def test_the_theory_holds(loss):
    model = model_for(loss, 12, 5, kernel=QUADRATIC, lam=0.1, sample_weight=np.arange(12) % 3)
    reports = [
        verify.representer_theorem(model),
        verify.strong_duality(model),
        verify.kkt(model),
        verify.kernel_trick(model),
    ]
    for report in reports:
        assert report.holds
        assert not report.empty
        assert str(report).endswith("Holds.")
    assert reports[0].figures["dimension of the data's span"] == 8
    assert reports[0].figures["dimension of φ"] == 21


def test_the_representer_check_measures_the_part_outside_the_span():
    model = model_for(losses.Hinge(), 12, 5, kernel=QUADRATIC)
    solution = model.solve()
    assert verify.representer_theorem(model.dual()).holds
    stray = 0.25 * null_space(quadratic_features(model.X))[:, 0]
    report = verify.representer_theorem(model, model.certify(alpha=solution.alpha, w=solution.w + stray))
    assert not report.holds
    assert report.figures["‖w outside the span‖"] == pytest.approx(0.25)
    assert "FAILS" in str(report)


def test_an_empty_check_says_so():
    for kernel, why in ((kernels.Linear(), "span is everything"), (kernels.Gaussian(), "no finite φ")):
        report = verify.representer_theorem(model_for(losses.Hinge(), kernel=kernel))
        assert report.empty
        assert why in str(report)
    assert verify.kernel_trick(model_for(losses.Hinge())).empty


def test_strong_duality_fails_for_a_point_that_is_not_optimal():
    model = model_for(losses.Hinge())
    rough = model.certify(alpha=model.solve().alpha / 2)
    assert verify.strong_duality(model).holds
    assert not verify.strong_duality(model, primal=rough).holds
    assert not verify.strong_duality(model, dual=rough).holds


def test_kkt_names_the_condition_that_fails():
    model = model_for(losses.Hinge())
    solution = model.solve()
    assert verify.kkt(model.certify(alpha=solution.alpha / 2)).note == "Too large: complementary slackness."
    assert "stationarity" in verify.kkt(model.certify(alpha=solution.alpha / 2, coef=solution.coef)).note


def test_the_kernel_trick_fails_without_the_root_two():
    X = classification(width=1)[0]
    assert verify.kernel_trick(QUADRATIC, X, phi=quadratic_features).holds
    assert not verify.kernel_trick(QUADRATIC, X, phi=lambda X: X ** [0, 1, 2]).holds
    with pytest.raises(ko.InputError, match="Give rows"):
        verify.kernel_trick(QUADRATIC)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("route", [lambda model: model, ko.Model.primal, ko.Model.representer])
def test_with_no_penalty_the_function_is_the_shortest_and_is_its_expansion(route, intercept):
    (X, y), Z = regression(5), regression(9, seed=1)[0]
    solution = route(ko.kernel_ridge(X, y, kernel=QUADRATIC, lam=0, intercept=intercept)).solve()
    shortest = LinearRegression(fit_intercept=intercept).fit(quadratic_features(X), y)
    assert solution.predict(Z) == pytest.approx(shortest.predict(quadratic_features(Z)), abs=1e-8)
    assert verify.expansion(solution, Z).holds
    assert verify.kkt(solution).holds and verify.complementary_slackness(solution).holds


def test_wrong_multipliers_fail_on_a_hard_margin():
    model = ko.svm(*ko.datasets.moons(12), C=np.inf)
    wrong = model.certify(alpha=np.ones(12))
    assert not verify.complementary_slackness(wrong).holds
    assert not verify.sensitivity(model, solution=wrong).holds
    assert not verify.intercept_recovery(wrong).holds


def test_strong_duality_holds_on_unscaled_features():
    X, y = ko.datasets.moons(20)
    X = np.column_stack([np.random.default_rng(0).integers(20, 70, 20), (5e4 + 15e3 * X[:, 1]).round()])
    assert verify.strong_duality(ko.kernel_ridge(X, y, kernel=kernels.Linear(), C=100)).holds


def test_a_target_that_cannot_move_has_no_sensitivity():
    model = ko.kernel_ridge([[0], [1], [2]], [1, 3, 5], kernel=kernels.Linear(), C=np.inf)
    assert verify.sensitivity(model).empty and verify.all(model).holds


@pytest.mark.parametrize("loss", [losses.Squared(), losses.Logistic()], ids=repr)
def test_sensitivity_under_a_constraint_at_a_new_point(loss):
    model = model_for(loss, 20, kernel=kernels.Linear()).subject_to(ko.constraints.value_at([[0, 0, 0]], lower=1))
    assert verify.sensitivity(model).holds


def test_a_network_is_not_blamed_for_an_exact_model_with_no_minimizer():
    model = ko.rbf_network(*ko.datasets.moons(20), centers=2, lam=0)
    assert verify.restriction(model).empty and verify.all(model).holds


def test_an_expansion_found_in_w_is_allowed_its_certified_distance_and_no_more():
    X, y = np.tile([[-0.73, -0.72], [0.57, 0.02], [-1.61, 0.36], [2.31, 0.32]], (2, 1))[:6], [1, -1] * 3
    model = ko.svm(X, y, kernel=kernels.Linear(), C=30, intercept=False, sample_weight=[1, 1, 1, 0, 2, 0.5])
    report = verify.expansion(solution := model.representer().solve())
    assert report.holds and report.figures["tolerance"] < 1e-5
    assert not verify.expansion(solution, coef=1.001 * solution.coef).holds


def test_weak_duality_refuses_a_multiplier_on_a_dropped_row():
    model = ko.svm([[0], [1], [2]], [0, 1, 1], sample_weight=[1, 1, 0])
    with pytest.raises(ko.InputError, match=r"alpha\[2\] is not 0"):
        verify.weak_duality(model, alpha=[1, 0, 1])


def raw_rows():
    X, y = regression(60, seed=2)
    return X * np.geomspace(1, 30, X.shape[1]) + 50, y


def test_large_kernel_values_do_not_excuse_wrong_coefficients():
    solution = ko.kernel_ridge(*raw_rows(), kernel=kernels.Polynomial(3)).solve()
    assert verify.expansion(solution).holds
    assert not verify.expansion(solution, coef=0.5 * solution.coef).holds


def test_large_kernel_values_do_not_excuse_a_wrong_lambda():
    X, y = raw_rows()
    model = ko.kernel_logistic(10 * X, y > np.median(y), kernel=kernels.Polynomial(3))
    assert verify.c_lambda_equivalence(model).holds
    assert not verify.c_lambda_equivalence(model, lam=3 * model.lam).holds


def test_a_taylor_bound_as_large_as_the_kernel_checks_nothing():
    assert verify.taylor_features(kernels.Gaussian(sigma=1), raw_rows()[0], 3).empty


@pytest.mark.parametrize("seed", range(4))
def test_a_network_on_heavy_tailed_columns_is_its_expansion_and_no_better_than_the_exact_model(seed):
    X = np.exp(np.random.default_rng(seed).normal(size=(120, 4)) * [0.5, 1, 1, 1.5]) * [0.01, 1, 30, 300]
    for count in (8, 30):
        network = ko.rbf_network(X, X[:, 0] > 0.01, centers=X[:count], kernel=QUADRATIC)
        assert verify.expansion(network.solve(), X).holds
        assert verify.restriction(network).holds
