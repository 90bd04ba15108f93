"""The forms, the engines and independent programs all reach the same optimum."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LinearRegression, LogisticRegression, QuantileRegressor
from sklearn.svm import SVC, SVR

import kernelopt as ko
from kernelopt import kernels, losses
from problems import kernel_logistic, representer, svm_dual, svm_primal
from problems.example import quadratic_features, quadratic_kernel
from tests.samples import LOSSES, Cauchy, classification, model_for, regression, routes

WEIGHTS = np.random.default_rng(1).uniform(0.2, 3, 40)
SETTINGS = {
    "singular K": ((40, 2), {"C": 3}),
    "more features than rows": ((15, 6), {"C": 3}),
    "no intercept": ((40, 3), {"C": 3, "intercept": False}),
    "weights": ((40, 3), {"C": 0.5, "sample_weight": WEIGHTS}),
    "lam": ((40, 3), {"lam": 0.02}),
    "lam and weights": ((40, 3), {"lam": 0.02, "sample_weight": WEIGHTS}),
}


def by_hand(X, y, cost, intercept, logistic):
    """(optimum, w, b) from each hand-written program."""
    Phi, K = quadratic_features(X), quadratic_kernel(X, X)
    primal, dual = (
        (kernel_logistic.solve_primal, kernel_logistic.solve_dual) if logistic else (svm_primal.solve, svm_dual.solve)
    )
    yield primal(Phi, y, cost, intercept)[:3]
    optimum, alpha, b = dual(K, y, cost, intercept)
    yield optimum, (alpha * y) @ Phi, b
    optimum, beta, b = representer.solve(K, y, cost, representer.logistic if logistic else representer.hinge, intercept)
    yield optimum, beta @ Phi, b


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")  # from the hand-written programs
@pytest.mark.parametrize("preset", [ko.svm, ko.kernel_logistic])
@pytest.mark.parametrize("setting", SETTINGS)
def test_every_route_equals_the_hand_written_programs(preset, setting):
    shape, options = SETTINGS[setting]
    X, y = classification(*shape)
    unseen = classification(*shape, seed=5)[0]
    model = preset(X, y, kernel=kernels.Polynomial(2), **options)
    weights, unit = options.get("sample_weight", np.ones(len(y))), options.get("lam", 1)
    cost = weights * (options["C"] if "C" in options else 1 / (unit * weights.sum()))
    solutions = [route.solve(tol=1e-11) for route in routes(model)]
    for optimum, w, b in by_hand(X, y, cost, model.intercept, preset is ko.kernel_logistic):
        for solution in solutions:
            assert solution.objective == pytest.approx(unit * optimum, rel=1e-8)
            assert_allclose(solution.w, w, rtol=0, atol=1e-5)
            assert_allclose(solution.decision_function(unseen), quadratic_features(unseen) @ w + b, rtol=0, atol=1e-5)
    for solution in solutions:
        assert_allclose(solution.alpha, solutions[0].alpha, rtol=0, atol=1e-4 * unit)
        expansion = quadratic_kernel(unseen, solution.points) @ solution.coef + solution.intercept
        assert_allclose(expansion, solution.decision_function(unseen), rtol=0, atol=1e-8)


KERNELS = {
    "linear": kernels.Linear(),
    "polynomial": kernels.Polynomial(3, 0.3),
    "gaussian": kernels.Gaussian(),
    "laplacian": kernels.Laplacian([0.2, 0.5, 1]),
    "sum": 2 * kernels.Matern(2.5) + kernels.Linear() + 3,
    "product": kernels.Linear().on([0]) * (kernels.Linear().on([1, 2]) + 1) ** 2,
    "normalized": kernels.Polynomial(2).normalized(),
    "clipped": kernels.Sigmoid(0.5, 1).clipped(regression(30)[0]),
    "user's": Cauchy(),
}


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("loss", LOSSES, ids=repr)
def test_all_routes_agree_for_any_loss_and_kernel(loss, kernel, intercept):
    model = model_for(loss, 30, kernel=KERNELS[kernel], C=2, intercept=intercept)
    unseen = regression(10, seed=5)[0]
    first, *others = [route.solve(tol=1e-8) for route in routes(model)]
    for other in others:
        assert other.objective == pytest.approx(first.objective, rel=2e-8)
        difference = (
            other.decision_function(unseen) - other.intercept - first.decision_function(unseen) + first.intercept
        )
        assert (abs(difference) <= first.error_bound(unseen) + other.error_bound(unseen)).all()
        assert other.intercept == pytest.approx(first.intercept, abs=1e-3)


@pytest.mark.parametrize("solver", ["working_set", "newton", "interior_point", "OSQP", "clarabel", "SCS"])
def test_a_named_solver_is_the_one_used(solver):
    model = model_for(losses.SquaredHinge())
    solution = model.solve(solver=solver)
    assert solution.solver.lower() == solver.lower()
    assert solution.objective == pytest.approx(model.solve().objective, rel=2e-6)


def test_xor_has_the_textbook_solution():
    X = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])
    for route in routes(ko.svm(X, [-1, 1, 1, -1], kernel=kernels.Polynomial(2), C=np.inf)):
        solution = route.solve(tol=1e-10)
        assert solution.objective == pytest.approx(1 / 4, rel=1e-9)
        assert_allclose(solution.alpha, 1 / 8, rtol=1e-6)
        assert solution.decision_function([[0.5, 3]]) == pytest.approx(-1.5)


def test_two_points_under_a_gaussian_have_a_closed_form():
    for route in routes(ko.svm([[-1], [1]], [0, 1], kernel=kernels.Gaussian(gamma=1))):
        assert route.solve(tol=1e-10).objective == pytest.approx(1 + np.exp(-4), rel=1e-9)


@pytest.mark.parametrize("rows", [60, 900])
def test_ridge_equals_its_closed_form_and_scikit_learn(rows):
    (X, y), unseen, kernel = regression(rows), regression(20, seed=5)[0], kernels.Gaussian(gamma=0.3)
    plain = ko.kernel_ridge(X, y, kernel=kernel, C=5, intercept=False).solve(tol=1e-13)
    assert_allclose(
        plain.predict(unseen), KernelRidge(alpha=0.2, kernel="rbf", gamma=0.3).fit(X, y).predict(unseen), atol=1e-6
    )
    bordered = np.block([[kernel(X) + np.eye(rows) / 5, np.ones((rows, 1))], [np.ones(rows), 0]])
    *coef, b = np.linalg.solve(bordered, np.append(y, 0))
    solution = ko.kernel_ridge(X, y, kernel=kernel, C=5).solve(tol=1e-13)
    assert_allclose(solution.coef, coef, atol=1e-5)
    assert solution.intercept == pytest.approx(b, abs=1e-6)


@pytest.mark.parametrize("rows", [80, 3500])
def test_svm_and_svr_equal_scikit_learn_at_a_tight_tolerance(rows):
    unseen = regression(50, 5, seed=5)[0]
    X, y = classification(rows, 5)
    ours, theirs = ko.svm(X, y, C=3).solve(tol=1e-10), SVC(C=3, tol=1e-9).fit(X, y)
    assert_allclose(ours.decision_function(unseen), theirs.decision_function(unseen), atol=1e-4)
    assert ours.support.tolist() == sorted(theirs.support_)
    X, y = regression(rows, 5)
    ours, theirs = ko.svr(X, y, C=3, epsilon=0.25).solve(tol=1e-10), SVR(C=3, epsilon=0.25, tol=1e-9).fit(X, y)
    assert_allclose(ours.predict(unseen), theirs.predict(unseen), atol=1e-4)
    assert ours.support.tolist() == sorted(theirs.support_)


def test_probabilities_equal_scikit_learn():
    X, y = classification(200)
    ours = ko.kernel_logistic(X, y, kernel=kernels.Linear(), C=2).solve(tol=1e-12)
    theirs = LogisticRegression(alpha=1 / 2, tol=1e-12, solver="newton-cholesky").fit(X, y)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("tau", [0.1, 0.5, 0.85])
def test_a_pinball_fit_covers_its_quantile(tau):
    (X, y), (unseen, truth) = regression(2000, 2, noise=1), regression(4000, 2, seed=1, noise=1)
    solution = ko.Model(X, y, loss=losses.Pinball(tau)).solve(tol=1e-9)
    residuals = y - solution.predict(X)
    assert np.mean(residuals < -1e-6) <= tau <= np.mean(residuals <= 1e-6)
    assert np.mean(truth <= solution.predict(unseen)) == pytest.approx(tau, abs=0.03)


@pytest.mark.parametrize(
    ("loss", "peer"),
    [
        (losses.Squared(), LinearRegression()),
        (losses.Pinball(0.3), QuantileRegressor(quantile=0.3, alpha=0)),
        (losses.Logistic(), LogisticRegression(alpha=0, tol=1e-12, solver="newton-cholesky")),
    ],
)
def test_no_penalty_equals_scikit_learn_even_with_dependent_columns(loss, peer):
    X, y = (classification if loss.classifies else regression)(61, noise=1)
    peer.fit(X, y)
    expected = peer.decision_function(X) if loss.classifies else peer.predict(X)
    wide = np.column_stack([X, X[:, 0] + X[:, 1], np.ones(len(X))])
    model = ko.Model(wide, y, kernel=kernels.Linear(), loss=loss, lam=0)
    for route in (model, model.primal(), model.representer()):
        solution = route.solve(tol=1e-9)
        assert_allclose(solution.decision_function(wide), expected, atol=1e-4)
        assert_allclose(wide @ wide.T @ solution.coef + solution.intercept, expected, atol=1e-4)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("loss", LOSSES, ids=repr)
def test_no_penalty_agrees_across_routes(loss, intercept):
    X, y = (classification if loss.classifies else regression)(60, 2, noise=2)
    model = ko.Model(X, y, kernel=kernels.Polynomial(2), loss=loss, lam=0, intercept=intercept)
    values = [route.solve().objective for route in (model, model.primal(), model.representer())]
    assert_allclose(values, values[0], rtol=2e-6)


@pytest.mark.parametrize("kernel", [kernels.Polynomial(3), kernels.Laplacian(1)], ids=repr)
@pytest.mark.parametrize("loss", [loss for loss in LOSSES if isinstance(loss, losses.Piecewise)], ids=repr)
def test_zero_loss_is_reached_where_it_can_be(loss, kernel):
    unpenalized, hard = (model_for(loss, 12, kernel=kernel, **options) for options in ({"lam": 0}, {"C": np.inf}))
    for route in [
        unpenalized,
        unpenalized.representer(),
        *([unpenalized.primal()] if kernel.dimension(hard.X) else []),
    ]:
        assert route.solve().slack.max() < 1e-9
    soft = model_for(loss, 12, kernel=kernel, C=1e7).solve(tol=1e-5)
    for route in routes(hard):
        solution = route.solve()
        assert solution.slack.max() < 1e-5
        assert solution.objective == pytest.approx(soft.objective, rel=1e-4)


def tall_sparse(correlated=False):
    random = np.random.default_rng(3)
    X = sparse.random_array((6000, 320), density=0.01, rng=random).tocsr()
    if correlated:  # pairs of columns that differ by less and less, which a diagonal preconditioner cannot undo
        X = sparse.hstack([X, X + sparse.random_array(X.shape, density=0.003, rng=random) * np.logspace(0, -4, 320)])
    return X.tocsr(), X @ random.normal(size=X.shape[1]) + 0.3 * random.normal(size=6000) + 0.2


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("loss", LOSSES[:-1], ids=repr)
def test_tall_sparse_rows_are_solved_in_w_as_their_dense_copy_is(loss, intercept, monkeypatch):
    X, y = tall_sparse()
    options = {
        "kernel": kernels.Linear(),
        "loss": loss,
        "intercept": intercept,
        "sample_weight": 1 + np.arange(6000) % 2,
    }
    y = y > 0 if loss.classifies else y
    expected = ko.Model(X.toarray(), y, **options).solve()
    monkeypatch.setattr(ko.runs, "feature_factor", None)
    monkeypatch.setattr(ko.runs, "conjugate_gradients", None)
    solution = ko.Model(X, y, **options).solve(solver="newton" if loss.differentiable else "interior_point")
    assert solution.objective == pytest.approx(expected.objective, rel=2e-6)


@pytest.mark.parametrize(("correlated", "C"), [(False, 1), (True, 1e7)])
def test_sparse_ridge_matches_the_normal_equations(correlated, C):
    X, y = tall_sparse(correlated)
    A = X.toarray()
    w = np.linalg.solve(A.T @ A + np.eye(A.shape[1]) / C, A.T @ y)
    solution = ko.kernel_ridge(X, y, kernel=kernels.Linear(), C=C, intercept=False).solve()
    assert solution.objective == pytest.approx(w @ w / 2 + C * np.sum((y - A @ w) ** 2) / 2, rel=1e-6)
