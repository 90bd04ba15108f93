import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import kernelopt as ko
from kernelopt import kernels, losses
from tests.samples import LOSSES, classification, model_for, regression, routes

QUADRATIC = kernels.Polynomial(2)


def squeezed(form):
    return " ".join(str(form).split())


def test_the_svm_prints_as_in_the_textbook():
    model = model_for(losses.Hinge(), kernel=QUADRATIC, C=10)
    assert squeezed(model.primal()).startswith(
        "minimize ½‖w‖² + C Σᵢ ξᵢ subject to yᵢ(w·φ(xᵢ) + b) ≥ 1 − ξᵢ [margin] ξᵢ ≥ 0 [slack] over w ∈ ℝ¹⁰"
    )
    assert squeezed(model.representer()).startswith("minimize ½βᵀKβ + C Σᵢ ξᵢ subject to yᵢ((Kβ)ᵢ + b) ≥ 1 − ξᵢ")
    assert squeezed(model.dual()).startswith("maximize Σᵢ αᵢ − ½αᵀQα subject to yᵀα = 0 [balance] 0 ≤ αᵢ ≤ C")
    assert r"\sum_i \alpha_i - \tfrac{1}{2} \, \alpha^\top Q \alpha" in model.dual().latex()


def test_terms_that_do_not_apply_are_left_out():
    model = model_for(losses.Hinge(), kernel=QUADRATIC, C=np.inf, intercept=False)
    assert squeezed(model.primal()).startswith("minimize ½‖w‖² subject to yᵢ w·φ(xᵢ) ≥ 1 [margin] over")
    assert squeezed(model.dual()).startswith("maximize Σᵢ αᵢ − ½αᵀQα subject to αᵢ ≥ 0 [lower] over")
    assert "‖w‖" not in str(model_for(losses.Hinge(), kernel=QUADRATIC, lam=0).primal())
    assert "(1/m) Σᵢ ξᵢ + (λ/2) ‖w‖²" in str(model_for(losses.Hinge(), kernel=QUADRATIC, lam=0.1).primal())


def test_a_users_text_stays_text_in_latex():
    def phi(X):
        return X

    phi.__name__ = r"a_b$x\input{y}"
    latex = model_for(losses.Hinge(), kernel=kernels.Explicit(phi)).dual().latex()
    assert r"\text{a\_b\$x\textbackslash{}input\{y\}}" in latex
    assert r"\input" not in latex


@pytest.mark.parametrize("options", [{"C": 3}, {"lam": 0.05}], ids=str)
def test_each_forms_multipliers_are_the_others_variables(options):
    model = model_for(losses.Hinge(), kernel=QUADRATIC, **options)
    primal, dual = model.primal(), model.dual()
    solution, _ = primal.solve(tol=1e-9), dual.solve(tol=1e-9)
    assert isinstance(dual.problem, cp.Problem)
    assert_allclose(dual.Q, np.outer(model.y, model.y) * (1 + model.X @ model.X.T) ** 2)
    assert_allclose(primal.constraints["margin"].dual_value, dual.variables["alpha"].value, atol=1e-6)
    assert_allclose(dual.constraints["upper"].dual_value, primal.variables["xi"].value, atol=1e-6)
    assert_allclose(dual.constraints["balance"].dual_value, primal.variables["b"].value, atol=1e-6)
    assert_allclose(solution.alpha, dual.variables["alpha"].value, atol=1e-6)
    assert_allclose(solution.slack, primal.variables["xi"].value, atol=1e-6)


@pytest.mark.parametrize("options", [{"C": 3}, {"lam": 0.05, "sample_weight": np.arange(40) % 4}], ids=["C", "lam"])
@pytest.mark.parametrize("loss", LOSSES, ids=repr)
def test_the_cvxpy_problem_has_the_certified_value(loss, options):
    model = model_for(loss, kernel=QUADRATIC, **options)
    for form in routes(model)[1:]:
        assert form.solve().objective == pytest.approx(form.problem.value, rel=1e-5)


def test_a_rescaled_solve_leaves_its_values_in_the_textbook_problem():
    X, y = classification()
    form = ko.svm(X * [1e4, 1, 1e-2] + 1e7, y, kernel=kernels.Linear()).dual()
    solution = form.solve()
    assert "rescaled" in solution.solver
    assert_allclose(form.variables["alpha"].value, solution.alpha, atol=1e-5)
    assert form.constraints["balance"].dual_value == pytest.approx(solution.intercept)
    assert_allclose(form.constraints["upper"].dual_value, solution.slack, atol=1e-4)


def test_osqp_takes_the_qps_and_clarabel_the_cones_in_silence(capfd):
    assert model_for(losses.Hinge()).dual().solve().solver == "OSQP"
    assert model_for(losses.Logistic()).dual().solve().solver == "CLARABEL"
    # With no active constraint, OSQP announces that it will not polish.
    assert model_for(losses.Squared(), intercept=False).dual().solve().solver == "OSQP"
    assert capfd.readouterr() == ("", "")


def test_an_interior_point_solver_finds_the_same_support():
    model = model_for(losses.Hinge(), 120, C=10)
    exact = model.solve(tol=1e-10)
    for form in (model.dual(), model.representer()):
        solution = form.solve("CLARABEL")
        assert solution.support.tolist() == exact.support.tolist()
        assert solution.bounded.tolist() == exact.bounded.tolist()


def test_a_solvers_word_is_not_believed():
    form = model_for(losses.Hinge(), C=100).dual()
    with pytest.raises(ko.NotCertified) as caught:
        form.solve("OSQP", eps_abs=0.3, eps_rel=0.3, polishing=False)
    assert form.problem.status == "optimal"
    assert caught.value.solution.certificate.relative_gap > 1e-6
    assert form.solve().certificate.certified  # and the options do not persist


def test_what_a_form_cannot_do_is_explained():
    with pytest.raises(ko.InputError, match=r"no finite feature map.*model.representer\(\)"):
        model_for(losses.Hinge()).primal()
    with pytest.raises(ko.InputError, match=r"lam=0.*model.primal\(\)"):
        model_for(losses.Hinge(), lam=0).dual()
    with pytest.raises(ko.InputError, match=r"OSQP cannot solve.*CLARABEL"):
        model_for(losses.Logistic()).dual().solve("OSQP")
    with pytest.raises(ko.InputError, match="not installed"):
        model_for(losses.Hinge()).solve(solver="simplex")
    for solver in ("OSQP", "CLARABEL"):
        with pytest.raises(ko.InputError, match="refused its options"):
            model_for(losses.Hinge()).dual().solve(solver, no_such_option=1)


def test_a_form_too_large_to_build_is_refused_but_prints():
    tall, wide = ko.svr(*regression(50_000)), ko.svm(*classification(100, 200), kernel=kernels.Polynomial(9))
    for form in (tall.dual(), tall.representer(), wide.primal()):
        assert "subject to" in str(form)
        assert "subject to" in form.latex()
        for use in (form.solve, lambda form=form: form.problem):
            with pytest.raises(ko.TooLarge, match=r"would be [\d,]+ × [\d,]+.*limit is 16,000,000.*model.solve\(\)"):
                use()
    with pytest.raises(ko.TooLarge):
        tall.dual().Q  # noqa: B018
    with pytest.raises(ko.TooLarge, match="limit"):
        wide.kernel.features(wide.X)


def test_alpha_keeps_a_constraint_that_was_added_to_the_dual():
    dual = ko.svm(*ko.datasets.moons(40), kernel=kernels.Gaussian(1)).dual()
    solution = dual.subject_to((alpha := dual.variables["alpha"])[:10] == 0).solve()
    assert solution.alpha == pytest.approx(alpha.value, abs=1e-5) and solution.support.min() >= 10


def test_a_form_returns_the_zero_function_where_that_is_optimal():
    class Perceptron(losses.Piecewise):
        classifies, lower, upper, margin = True, 0.0, 1.0, 0.0

    assert ko.Model(*ko.datasets.moons(120), loss=Perceptron(), C=3).representer().solve().objective == 0


@pytest.mark.parametrize("seed", range(4))
def test_coef_gives_the_function_on_features_far_from_zero(seed):
    noise, kernel = np.random.default_rng(seed).normal(size=(2, 40)), kernels.Polynomial(2).normalized()
    X = noise[0, :, None] + 100
    solution = ko.kernel_ridge(X, noise.sum(axis=0), kernel=kernel, C=100).representer().solve()
    assert kernel(X) @ solution.coef + solution.intercept == pytest.approx(solution.predict(X), abs=1e-3)


@pytest.mark.parametrize(("C", "least", "most"), [(1e4, 5, 1e4), (1, 5e-4, 1), (1, 0, 0.9995)])
def test_alpha_keeps_to_added_bounds_that_are_near_its_own(C, least, most):
    dual = ko.svm(*ko.datasets.moons(40), C=C, kernel=kernels.Linear()).dual()
    alpha = dual.variables["alpha"]
    solution = dual.subject_to(alpha >= least, alpha <= most).solve()
    assert_allclose([solution.alpha.min(), solution.alpha.max()], [least, most], atol=1e-6 * C)
    assert [*solution.table()] == ["margin", "alpha", "slack", "role"]


def test_a_form_proves_that_no_hard_margin_exists_beside_a_constraint():
    model = ko.svm(*ko.datasets.xor(), kernel=kernels.Linear(), C=np.inf)
    with pytest.raises(ko.NoSolution, match="not separable"):
        model.subject_to(ko.constraints.value_at([[0, 0]], upper=100)).dual().solve()


def test_the_representer_form_of_a_sum_on_rows_far_from_zero():
    X = np.random.default_rng(0).normal([0, 50], 1, (80, 2))
    model = ko.svm(X, np.sin(X[:, 0]) + X[:, 1] > 50, kernel=kernels.Linear() + kernels.Gaussian(1))
    assert model.representer().solve().objective == pytest.approx(model.solve().objective, rel=2e-6)


def years_and_prices(rows):
    random = np.random.default_rng(3)
    years, kinds = random.integers(1990, 2024, rows), np.eye(3)[random.integers(0, 3, rows)]
    return np.column_stack([years, kinds]), (np.exp(random.normal(12, 0.6, rows)) + 3000 * (years - 2000)).round()


@pytest.mark.parametrize("loss", [losses.Huber(1), losses.EpsilonInsensitive(0.1)], ids=repr)
def test_the_point_left_in_cvxpy_is_the_optimum_even_if_an_earlier_one_could_be_mended(loss):
    form = ko.Model(*years_and_prices(40), loss=loss, kernel=kernels.Linear()).primal()
    solution = form.solve()
    assert form.problem.value == pytest.approx(solution.objective, rel=1e-5)
    assert form.problem.objective.value == pytest.approx(solution.objective, rel=1e-5)
    assert max(np.max(constraint.violation()) for constraint in form.problem.constraints) < 1e-3


@pytest.mark.parametrize("rows", [40, 200])
@pytest.mark.parametrize("kernel", [kernels.Linear(), QUADRATIC], ids=str)
def test_the_representer_form_on_raw_columns_matches_the_primal(kernel, rows):
    X, prices = years_and_prices(rows)
    model = ko.svr(np.column_stack([X[:, 0], prices]), prices + 3e4 * X[:, 1] + 3000 * X[:, 0], kernel=kernel)
    form, optimum = model.representer(), model.primal().solve().objective
    assert form.solve().objective == pytest.approx(optimum, rel=2e-6)
    assert form.problem.value == pytest.approx(optimum, rel=2e-5)
