"""Side constraints, against a hand-written program in w."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import kernelopt as ko
from kernelopt import kernels, losses, verify
from kernelopt.constraints import equal_means, linear, monotone, value_at
from problems.example import ACCURATE_CLARABEL, quadratic_features
from tests.samples import LOSSES, classification, model_for, regression, routes

QUADRATIC = kernels.Polynomial(2)
X, Z = regression()[0], regression(6, seed=3)[0]
MASK, A = X[:, 0] > 0, np.random.default_rng(0).normal(size=(2, 6))
STEP = np.array([0, 0, 0.5])

# Each constraint, and the same thing said of a function f by hand.
CASES = {
    "pinned": ([value_at(Z[:2], lower=[-3, 1], upper=[-3, 1])], lambda f: [f(Z[:2]) == np.array([-3, 1])]),
    "capped": ([value_at(Z, lower=-0.2, upper=0.1)], lambda f: [f(Z) >= -0.2, f(Z) <= 0.1]),
    "equal means": ([equal_means(MASK)], lambda f: [cp.mean(f(X[MASK])) == cp.mean(f(X[~MASK]))]),
    "near means": ([equal_means(MASK, 0.1)], lambda f: [cp.abs(cp.mean(f(X[MASK])) - cp.mean(f(X[~MASK]))) <= 0.1]),
    "monotone": ([monotone(Z, 2, 0.5)], lambda f: [f(Z + STEP) >= f(Z)]),
    "linear": ([linear(A, Z, lower=[2, -np.inf], upper=[np.inf, -1])], lambda f: [A[0] @ f(Z) >= 2, A[1] @ f(Z) <= -1]),
}
SEVERAL = [CASES[name] for name in ("pinned", "near means", "monotone")]
CASES["several"] = [ours[0] for ours, _ in SEVERAL], lambda f: [one for _, said in SEVERAL for one in said(f)]
RISKS = {
    losses.Hinge(): lambda y, f: cp.pos(1 - cp.multiply(y, f)),
    losses.Logistic(): lambda y, f: cp.logistic(-cp.multiply(y, f)),
    losses.Huber(0.4): lambda y, f: cp.huber(y - f, 0.4) / 2,
}


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("loss", RISKS, ids=repr)
@pytest.mark.parametrize("case", CASES)
def test_every_route_equals_a_hand_written_program(case, loss, intercept):
    plain = model_for(loss, kernel=QUADRATIC, C=2, intercept=intercept)
    w, b = cp.Variable(10), cp.Variable() if intercept else 0

    def f(points):
        return quadratic_features(points) @ w + b

    problem = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + 2 * cp.sum(RISKS[loss](plain.y, f(X)))), CASES[case][1](f))
    problem.solve(**ACCURATE_CLARABEL)
    assert problem.value > 1.001 * plain.solve().objective
    for route in routes(plain.subject_to(*CASES[case][0])):
        solution = route.solve(tol=1e-9)
        assert solution.objective == pytest.approx(problem.value, rel=1e-8)
        assert_allclose(solution.decision_function(Z + 1), f(Z + 1).value, atol=1e-3)
        expansion = QUADRATIC(Z, solution.points) @ solution.coef + solution.intercept
        assert_allclose(expansion, solution.decision_function(Z), atol=1e-7)


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
@pytest.mark.parametrize("case", ["several", "equal means", "capped"])
def test_every_loss_under_a_gaussian(case, loss):
    model = model_for(loss, lam=0.01, sample_weight=np.arange(40) % 3).subject_to(*CASES[case][0])
    first, *others = [route.solve(tol=1e-8) for route in routes(model)]
    for other in others:
        assert other.objective == pytest.approx(first.objective, rel=3e-8)
        for mine, theirs in zip(first.constraints, other.constraints, strict=True):
            assert mine.slack.min() > -1e-7
            assert_allclose(mine.multiplier, theirs.multiplier, atol=1e-3)


@pytest.mark.parametrize("loss", [losses.Logistic(), losses.Hinge(), losses.Squared()], ids=repr)
def test_multipliers_are_the_price_of_tightening(loss):
    plain, nudge = model_for(loss, lam=0.05), 1e-5

    def constrained(t):
        return plain.subject_to(
            value_at(Z[:1], lower=-3 + t[0], upper=-3 + t[0]),
            value_at(Z[1:2], lower=2 + t[1]),
            linear(A[1], Z, upper=-4 - t[2]),
            equal_means(MASK, 0.1 - t[3]),
            value_at(Z[2:3], upper=50 - t[4]),
        )

    prices = [
        (constrained(t).solve(1e-10).objective - constrained(-t).solve(1e-10).objective) / (2 * nudge)
        for t in nudge * np.eye(5)
    ]
    assert np.count_nonzero(np.abs(prices) > 1e-3) >= 3
    for route in routes(constrained(np.zeros(5))):
        assert_allclose([one.multiplier[0] for one in route.solve(tol=1e-10).constraints], prices, atol=2e-4)


@given(st.sampled_from(LOSSES), st.integers(0, 10**6), st.sampled_from([0.01, 1, 1000]), st.booleans())
def test_a_dense_grid_of_nearly_dependent_constraints(loss, seed, C, increasing):
    grid = np.linspace(-2, 2, 80)[:, None]
    model = model_for(loss, 50, 1, seed, C=C).subject_to(monotone(grid, 0, 0.05, increasing), value_at(grid, upper=1))
    solution = model.solve()
    rises = solution.decision_function(grid + 0.05) - solution.decision_function(grid)
    assert (rises if increasing else -rises).min() > -2e-5
    assert solution.decision_function(grid).max() < 1 + 1e-5


def test_past_the_reach_of_the_forms():
    X, y = classification(6000, 4)
    model = ko.svm(X, y).subject_to(equal_means(X[:, 0] > 0), value_at(np.zeros((1, 4)), lower=2))
    with pytest.raises(ko.TooLarge):
        model.dual().solve()
    scores = model.solve().decision_function(np.vstack([X, np.zeros(4)]))
    assert scores[:-1][X[:, 0] > 0].mean() == pytest.approx(scores[:-1][X[:, 0] <= 0].mean(), abs=1e-6)
    assert scores[-1] == pytest.approx(2, abs=1e-6)


def test_a_network_keeps_its_expansion_on_the_centers():
    model = ko.rbf_network(*classification(), centers=12).subject_to(*CASES["several"][0])
    first, *others = [route.solve(tol=1e-8) for route in routes(model)]
    assert [other.objective for other in others] == pytest.approx([first.objective] * 3, rel=3e-8)
    assert len(first.points) == 12
    assert_allclose(first.decision_function(Z[:2]), [-3, 1], atol=1e-7)


def test_a_hard_margin_offset_targets_and_a_frame():
    hard = ko.svm(*classification(20), C=np.inf).subject_to(*CASES["pinned"][0])
    assert hard.solve().objective == pytest.approx(hard.dual().solve().objective, rel=3e-6)
    frame, points = (pd.DataFrame(rows, columns=list("abc")) for rows in (X, Z))
    far = ko.svr(frame, regression()[1] + 1e7).subject_to(
        monotone(points[list("cab")], "c", 0.5), value_at(points, lower=1e7)
    )
    near = ko.svr(*regression()).subject_to(monotone(Z, 2, 0.5), value_at(Z, lower=0))
    assert [route.solve().objective for route in routes(far)] == pytest.approx([near.solve().objective] * 3, rel=3e-6)


def test_a_limit_and_a_warm_start():
    model = model_for(losses.Hinge(), C=10).subject_to(*CASES["capped"][0])
    early = model.solve(max_iter=1)
    assert not early.certificate.certified
    assert model.solve(warm_start=early).objective == pytest.approx(model.solve().objective, rel=2e-6)


@pytest.mark.parametrize("kernel", [kernels.Gaussian(), QUADRATIC, kernels.Custom(lambda a, b: 1 + a @ b)], ids=repr)
def test_a_conflict_names_only_its_own_constraints(kernel):
    with pytest.raises(
        ko.NoSolution, match=r"constraint 0 \(monotone.*row \d; constraint 2 \(value_at.*rows 0, 1\."
    ) as caught:
        model_for(losses.Hinge(), kernel=kernel).subject_to(
            monotone(Z, 2, 0.5), equal_means(MASK, 9), value_at([Z[1], Z[1] + STEP], lower=[1, -9], upper=[9, 0])
        )
    assert "equal_means" not in str(caught.value)


def test_a_conflict_may_come_from_the_kernel():
    bump = value_at([[0.0], [1], [2]], lower=[0, 1, 0], upper=[0, 1, 0])
    assert model_for(losses.Squared(), width=1).subject_to(bump).solve().predict([[1]]) == pytest.approx(1)
    with pytest.raises(ko.NoSolution, match="rows 0, 1, 2"):
        model_for(losses.Squared(), width=1, kernel=kernels.Linear()).subject_to(bump)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: value_at(Z), "No bound"),
        (lambda: value_at(Z, lower=1, upper=0), "above upper"),
        (lambda: value_at(Z, lower=[1, 2]), "one for each of the 6"),
        (lambda: value_at(Z[:, :2], lower=0), "3 columns"),
        (lambda: value_at(np.zeros((3000, 3)), lower=0), "limit is 2,000"),
        (lambda: linear(A, Z[:3], lower=0), "6 columns but Z has 3"),
        (lambda: equal_means(X[:, 0]), "True and False"),
        (lambda: equal_means(X[:, 0] > 99), "one group empty"),
        (lambda: monotone(Z, 7, 0.1), "feature=7"),
        (lambda: cp.Variable() >= 0, "ko.constraints"),
    ],
)
def test_bad_constraints_are_named(make, message):
    with pytest.raises(ko.InputError, match=message):
        model_for(losses.Hinge()).subject_to(make())


def test_the_programs_print_their_constraints():
    model = model_for(losses.Hinge(), kernel=QUADRATIC).subject_to(*CASES["several"][0])
    for form in (model.primal(), model.representer()):
        assert all(part in str(form) for part in ("A f(Z) ≥ l", "E f(Z) = d", "and only there"))
    assert "β ∈ ℝ⁵⁴" in str(model.representer())
    assert all(part in str(model.dual()) for part in ("lᵀμ + dᵀν − ½uᵀQu", "yᵀα + (A·1)ᵀμ + (E·1)ᵀν = 0", "μ ≥ 0"))


def test_the_representer_theorem_survives_constraints_on_f_but_not_on_w():
    model = model_for(losses.Hinge(), 8, 6, kernel=QUADRATIC)
    kept = verify.representer_theorem(model.subject_to(value_at(regression(2, 6, 5)[0], lower=3)))
    assert kept.holds and not kept.empty
    assert kept.figures["dimension of the data's span"] == 10
    primal = model.primal()
    broken = verify.representer_theorem(primal.subject_to(primal.variables["w"] >= 0))
    assert not broken.holds
    assert broken.figures["‖w outside the span‖"] > 0.1 * broken.figures["‖w‖"]


@pytest.mark.parametrize("solver", [None, "OSQP", "SCS"])
def test_a_changed_form_predicts_from_its_own_w_and_claims_no_gap(solver):
    model = model_for(losses.Hinge(), 8, 6, kernel=QUADRATIC)
    w, b, primal = cp.Variable(28), cp.Variable(), model.primal()
    risk = cp.sum(cp.pos(1 - cp.multiply(model.y, QUADRATIC.features(model.X) @ w + b)))
    optimum = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + risk), [w >= 0, cp.norm1(w) <= 1]).solve()
    changed = primal.subject_to(primal.variables["w"] >= 0).subject_to(cp.norm1(primal.variables["w"]) <= 1)
    solution, unseen = changed.solve(solver), regression(5, 6, 1)[0]
    assert solution.objective == pytest.approx(optimum, rel=1e-5)
    assert_allclose(solution.decision_function(unseen), QUADRATIC.features(unseen) @ w.value + b.value, atol=1e-3)
    certificate = solution.certificate
    assert (certificate.certified, certificate.gap) == (False, np.inf)
    assert np.isnan(certificate.stationarity) if solver == "SCS" else certificate.stationarity < 1e-6
    assert "[extra_2]" in str(changed)
    assert primal.solve().objective < 0.9 * optimum
    with pytest.raises(ko.InputError, match="outside the span"):
        _ = solution.coef


def test_a_changed_form_that_cannot_hold_or_is_foreign_is_refused():
    dual = model_for(losses.Hinge()).dual()
    with pytest.raises(ko.NotCertified, match="infeasible"):
        dual.subject_to(dual.variables["alpha"] >= 2).solve()
    with pytest.raises(ko.InputError, match="none of this form's variables"):
        dual.subject_to(cp.Variable() >= 0)


@pytest.mark.parametrize("step", [1e-2, 1e-3, 1e-5, 1e-7, 1e-10])
@pytest.mark.parametrize("kernel", [kernels.Polynomial(3), kernels.Gaussian(gamma=1)], ids=repr)
def test_a_tiny_step_gives_the_derivative_constraint_or_a_refusal(kernel, step):
    plain, grid = ko.kernel_ridge(*ko.datasets.wave(40), C=10, kernel=kernel), np.linspace(-2, 2, 9)[:, None]
    limit = plain.subject_to(monotone(grid, 0, 3e-3)).solve().objective
    assert limit > 1.05 * plain.solve().objective
    for route in routes(plain.subject_to(monotone(grid, 0, step))):
        try:
            assert route.solve().objective == pytest.approx(limit, rel=2e-3)
        except ko.NotCertified:
            assert step < 1e-2


@pytest.mark.parametrize("C", [0.1, 1, 10])
@pytest.mark.parametrize("kernel", [kernels.Linear(), kernels.Gaussian(gamma=0.5)], ids=repr)
def test_constraints_that_only_narrow_the_intercepts_interval(kernel, C):
    X, y = ko.datasets.moons(40)
    model = ko.svm(X, y, kernel=kernel, C=C)
    model = model.subject_to(monotone(X[:5], 0, 0.1), equal_means(X[:, 0] > 0), value_at(X[:2], lower=0.5))
    assert model.solve(solver="interior_point").objective == pytest.approx(model.dual().solve().objective, rel=2e-6)


def test_a_loose_bound_hides_no_conflict():
    with pytest.raises(ko.NoSolution, match=r"constraint 0.*constraint 1"):
        model_for(losses.Squared()).subject_to(
            value_at(Z[:1], lower=1), value_at(Z[:1], upper=0.9), value_at(Z[1:], upper=1e12)
        )


def test_a_number_that_names_one_column_and_places_another_is_refused():
    frame, y = pd.DataFrame(X, columns=[1, 2, 7]), -X.sum(axis=1)
    with pytest.raises(ko.InputError, match="name of one column and the position of another"):
        ko.kernel_ridge(frame, y).subject_to(monotone(frame, 1, 0.5))
    with pytest.raises(ko.InputError, match="name of one column and the position of another"):
        ko.kernel_ridge(frame, y, kernel=QUADRATIC.on([1]))
    solution = ko.kernel_ridge(frame, y).subject_to(monotone(frame, 7, 0.5)).solve()
    assert (solution.predict(X + STEP) - solution.predict(X)).min() > -1e-5


def test_a_constraint_keeps_its_points_and_bounds_as_they_were():
    point, bound, constraints = np.zeros((1, 3)), np.zeros(1), []
    for row, value in zip(Z[:3], (5, 6, 7), strict=True):
        point[0], bound[0] = row, value
        constraints.append(value_at(point, bound, bound))
    assert_allclose(model_for(losses.Squared()).subject_to(*constraints).solve().predict(Z[:3]), [5, 6, 7], 1e-5)


def test_a_series_in_another_order_than_the_frame_is_refused():
    frame, series = pd.DataFrame(X).sample(frac=1, random_state=0), pd.Series(MASK)
    model = ko.svm(frame, series.loc[frame.index])
    for name, call in {
        "y": lambda: ko.svm(frame, series),
        "sample_weight": lambda: ko.rbf_network(frame, MASK, sample_weight=series + 1),
        "mask": lambda: model.subject_to(equal_means(series)),
        "groups": lambda: model.cross_validate(C=[1], cv=2, groups=series),
    }.items():
        with pytest.raises(ko.InputError, match=f"{name} has the same row labels"):
            call()
    for other in (
        pd.RangeIndex(20, 60),
        pd.MultiIndex.from_product([range(20), range(2)]),
        pd.date_range("2020", periods=40),
    ):
        assert_allclose(ko.svm(frame, series.set_axis(other)).y, np.where(MASK, 1, -1))
        assert_allclose(ko.svm(frame.set_axis(other), series).y, np.where(MASK, 1, -1))


@pytest.mark.parametrize("loss", [losses.Squared(), losses.Hinge()], ids=repr)
def test_a_linear_model_pinned_at_the_origin_is_one_with_no_intercept(loss):
    pinned = model_for(loss, 2500, kernel=kernels.Linear()).subject_to(value_at([[0, 0, 0]], lower=0, upper=0))
    plain = model_for(loss, 2500, kernel=kernels.Linear(), intercept=False)
    assert pinned.solve().objective == pytest.approx(plain.solve().objective, rel=2e-6)


GRID = np.linspace(-2, 2, 20)[:, None] * [1, 0, 0]
BENDS = linear(np.diff(np.eye(20), 2, axis=0), GRID, lower=0)


@pytest.mark.parametrize(
    ("kernel", "constraint"),
    [
        (kernels.Linear(), BENDS),
        (kernels.Linear().on([0]) + kernels.Gaussian().on([1]), BENDS),
        (kernels.Gaussian().on([1]), monotone(Z, 0, 0.1)),
        (kernels.Gaussian(), equal_means(np.arange(2 * len(X)) < len(X))),
    ],
)
def test_a_constraint_that_every_function_meets_changes_nothing(kernel, constraint, random):
    model = ko.kernel_ridge(np.vstack([X, X]), random.normal(size=2 * len(X)), kernel=kernel)
    constrained = model.subject_to(constraint)
    for solution in (constrained.solve(solver="newton"), constrained.dual().solve()):
        assert solution.objective == pytest.approx(model.solve().objective, rel=2e-6)


@pytest.mark.parametrize("at", [0, 20])
def test_a_cubic_of_a_raw_feature_can_be_pinned(at, random):
    x = random.uniform(0, 100, (2100, 1))
    y = 100 * x[:, 0] / (10 + x[:, 0]) + random.normal(0, 15, len(x))
    model = ko.kernel_ridge(x, y, kernel=(cubic := kernels.Polynomial(3)), C=100)
    features = (cubic.features(x) - cubic.features([[at]]))[:, 1:]  # f(at) = 0 fixes b
    least = np.linalg.lstsq(np.vstack([10 * features, np.eye(3)]), np.append(10 * y, [0] * 3))[1].item() / 2
    assert model.subject_to(value_at([[at]], lower=0, upper=0)).solve().objective == pytest.approx(least, rel=2e-6)


def test_a_constraint_that_is_lost_in_rounding_is_not_taken_for_met():
    u, bend = np.linspace(-1, 1, 40)[:, None], [[1, -2, 1]]
    concave = ko.kernel_ridge(2000 + 20 * u, -(u**2), kernel=QUADRATIC, C=100)
    partly_linear = model_for(losses.Squared(), kernel=kernels.Linear() + kernels.Gaussian(1).on([1]))
    for model, constraint in [
        (concave, linear(bend, 2010 + 3e-4 * np.arange(3)[:, None], lower=0)),
        (partly_linear, linear(bend, 1e-3 * np.arange(3)[:, None] * [1, 0, 0], lower=1e-6)),
    ]:
        with pytest.raises((ko.NotCertified, ko.NoSolution)):
            model.subject_to(constraint).solve(solver="newton")


def nearly_constant(seed):
    """A rare class that the kernel cannot find, so that f lies along its bound and every bound is nearly active."""
    rows = regression(200, 3, seed)[0]
    model = ko.svm(rows, np.arange(200) % 30 == 0, kernel=kernels.Gaussian(gamma=0.003), C=100)
    return model.subject_to(value_at(rows[:100], -1, 1))


def test_degenerate_bounds_are_certified_by_earlier_multipliers():
    solution = (model := nearly_constant(1)).solve(solver="working_set")
    assert solution.objective == pytest.approx(model.dual().solve().objective, rel=2e-6)
    assert np.abs(solution.decision_function(model.X[:100])).max() <= 1 + 1e-6


def test_a_path_turns_to_cvxpy_as_a_solve_does(monkeypatch):
    monkeypatch.setattr("kernelopt.constrained.multipliers._MOST_STEPS", 1)
    (solution,) = nearly_constant(1).path(C=[100])
    assert solution.certificate.certified
    assert solution.solver.startswith(("OSQP", "CLARABEL"))


def test_a_bound_that_cannot_bind_costs_no_digits():
    random = np.random.default_rng(0)
    x = random.uniform(0, 1, (150, 1))
    rates = 0.01 * (np.sin(3 * x[:, 0]) + 0.1 * random.normal(size=150))
    free = ko.svr(x, rates, epsilon=5e-4, kernel=kernels.Laplacian(10), C=1e4)
    bounded = free.subject_to(value_at(x[:1], lower=-10))
    assert bounded.solve().objective == pytest.approx(free.solve().objective, rel=2e-6)


@pytest.mark.parametrize(("points", "C"), [(50, 1e4), (100, 100), (200, 1)])
def test_convexity_on_a_fine_grid_against_concave_data(points, C):
    random = np.random.default_rng(0)
    x, grid = random.uniform(-1.7, 1.7, (150, 1)), np.linspace(-1.7, 1.7, points)[:, None]
    y, bends = np.cos(x[:, 0]) + 0.1 * random.normal(size=150), np.diff(np.eye(points), 2, axis=0)
    model = ko.kernel_ridge(x, y, C=C).subject_to(linear(bends, grid, lower=0))
    values, vectors = np.linalg.eigh(model.kernel(np.vstack([x, grid])))
    features = vectors[:, (kept := values > 1e-15 * values[-1])] * np.sqrt(values[kept])
    w, b = cp.Variable(kept.sum()), cp.Variable()
    total = cp.sum_squares(w) / 2 + C / 2 * cp.sum_squares(features[:150] @ w + b - y)
    by_hand = C * cp.Problem(cp.Minimize(total / C), [(points**2 * bends @ features[150:]) @ w >= 0]).solve(cp.CLARABEL)
    assert model.solve().objective == pytest.approx(by_hand, rel=1e-5)


@pytest.mark.parametrize("limit", [{"max_iter": 1}, {"time_limit": 0}], ids=str)
def test_one_step_at_a_time_gets_there(limit):
    model = ko.kernel_ridge(*ko.datasets.wave(), C=10).subject_to(monotone(np.linspace(-2, 2, 20)[:, None], 0, 0.2))
    solution = None
    for _ in range(40):
        solution = model.solve(warm_start=solution, **limit)
    assert solution.certificate.certified
