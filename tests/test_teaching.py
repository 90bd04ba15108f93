"""Verifiers, derivations, gradient descent, tables and notebook views."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import kernelopt as ko
from kernelopt import kernels, losses, verify
from tests.samples import LOSSES, classification, model_for
from tests.test_constraints import CASES

QUADRATIC = kernels.Polynomial(2)
WIDE = model_for(losses.Hinge(), 12, 6, kernel=QUADRATIC, C=0.02)
SVM = model_for(losses.Hinge(), C=3)


@pytest.mark.parametrize(
    "options", [{"kernel": QUADRATIC}, {"lam": 0.05, "sample_weight": np.arange(12) % 3}, {"intercept": False}], ids=str
)
@pytest.mark.parametrize("loss", LOSSES, ids=repr)
def test_everything_holds_for_every_loss(loss, options):
    reports = verify.all(model_for(loss, 12, 6, **options))
    assert reports.holds, reports
    assert len(reports) >= 8
    assert not any(report.empty for report in reports.values())
    assert ("representer_theorem" in reports) == ("kernel" in options)


def test_everything_holds_for_the_other_kinds_of_model():
    X, y = classification(20)
    for model, expected in [
        (ko.svm(X, y, C=np.inf), "separability"),
        (ko.rbf_network(X, y, centers=5), "restriction"),
        (SVM.subject_to(*CASES["several"][0]), "strong_duality"),
        (ko.svm(QUADRATIC(X), y, kernel=kernels.Precomputed()), "expansion"),
        (ko.kernel_ridge(X, y, kernel=kernels.Linear(), lam=0), "kkt"),
    ]:
        reports = verify.all(model)
        assert reports.holds and expected in reports, reports
        assert not any(report.empty for report in reports.values()), reports


def test_each_verifier_can_fail():
    good, (X, y) = SVM.solve(1e-9), ko.datasets.xor()
    rough = SVM.certify(alpha=0.7 * good.alpha)
    failures = {
        "orthogonal_decomposition": verify.orthogonal_decomposition(WIDE, inside=np.ones(28)),
        "weak_duality": verify.weak_duality(
            SVM, alpha=model_for(losses.Hinge(), C=300).solve().alpha, coef=good.coef, b=good.intercept
        ),
        "complementary_slackness": verify.complementary_slackness(rough),
        "sensitivity": verify.sensitivity(SVM, int(good.free[0]), rough),
        "intercept_recovery": verify.intercept_recovery(good, good.bounded),
        "separability": verify.separability(ko.svm(X, y, kernel=kernels.Linear())),
        "c_lambda_equivalence": verify.c_lambda_equivalence(SVM, lam=1 / 3),
        "kernel_validity": verify.kernel_validity(kernels.Sigmoid(), SVM.X),
        "taylor_features": verify.taylor_features(kernels.Gaussian(sigma=1), 3 * X, 6, bound=1e-3),
        "absorbed_bias": verify.absorbed_bias(SVM, kernel=SVM.kernel + 1 + QUADRATIC),
        "restriction": verify.restriction(ko.rbf_network(SVM.X, SVM.y, centers=SVM.X, penalty="ridge")),
        "expansion": verify.expansion(good, coef=good.alpha),
    }
    assert [name for name, report in failures.items() if report.holds or "FAILS" not in str(report)] == []
    in_test_verify = {"representer_theorem", "strong_duality", "kkt", "kernel_trick"}
    assert {*failures, *in_test_verify, "all", "Report", "Reports"} == {*verify.__all__}
    assert verify.separability(ko.svm(X, y, kernel=QUADRATIC)).figures["geometric margin"] == pytest.approx(np.sqrt(2))
    assert verify.taylor_features(kernels.Gaussian(sigma=1), X, 6).holds


def test_the_svm_derivation_is_the_textbooks():
    text = str(model_for(losses.Hinge()).derivation())
    for line in (
        "L = ½‖w‖² + C Σᵢ ξᵢ + Σᵢ αᵢ(1 − ξᵢ − yᵢ(w·φ(xᵢ) + b)) + Σᵢ ηᵢ(−ξᵢ)",
        "∂L/∂w = 0:  w = Σᵢ αᵢ yᵢ φ(xᵢ)",
        "yᵀα = 0",
        "C = αᵢ + ηᵢ",
        "ηᵢ ≥ 0  for  ξᵢ ≥ 0",
        "maximize Σᵢ αᵢ − ½αᵀQα",
    ):
        assert line in text


@pytest.mark.parametrize(
    "options", [{"kernel": QUADRATIC}, {"lam": 0.05, "sample_weight": 1 + np.arange(40) % 3}], ids=str
)
@pytest.mark.parametrize("constrained", [False, True])
@pytest.mark.parametrize("loss", LOSSES, ids=repr)
def test_the_lagrangian_is_stationary_at_the_optimum(loss, constrained, options, random):
    model = model_for(loss, **options).subject_to(*CASES["several"][0] * constrained)
    derivation = model.derivation()
    point, optimum = derivation.saddle_point(1e-10), model.solve(1e-9).objective
    assert derivation.lagrangian(**point) == pytest.approx(optimum, rel=1e-7)
    for name in point.keys() - derivation.multipliers.values():
        nudge = 1e-4 * random.normal(size=np.shape(point[name]))
        up, down = (derivation.lagrangian(**point | {name: point[name] + side}) for side in (nudge, -nudge))
        assert abs(up - down) < 1e-7 * optimum
        assert min(up, down) > optimum * (1 - 1e-7)
    assert derivation.latex().count("{") == derivation.latex().count("}")


def test_the_lagrangian_by_hand(random):
    w, xi, alpha, eta = random.normal(size=28), *random.normal(size=(3, 12))
    margins = WIDE.y * (QUADRATIC.features(WIDE.X) @ w + 0.3)
    expected = w @ w / 2 + 0.02 * xi.sum() + alpha @ (1 - xi - margins) - eta @ xi
    assert WIDE.derivation().lagrangian(w=w, b=0.3, xi=xi, alpha=alpha, eta=eta) == pytest.approx(expected)
    with pytest.raises(ko.InputError, match="'eta'"):
        WIDE.derivation().lagrangian(beta=1)


def test_dropping_k_from_the_gradient_converges_and_keeping_it_crawls():
    model = ko.kernel_logistic(*ko.datasets.moons(40), C=3)
    fast, slow = model.solve(solver="functional_gradient"), model.solve(solver="gradient_descent", max_iter=2000)
    assert fast.objective == pytest.approx(model.solve(1e-10).objective, rel=1e-6)
    assert len(fast.trace) < 300
    assert not slow.certificate.certified
    assert (np.diff([step.primal for step in slow.trace]) < 0).all()
    resumed = model.solve(solver="gradient_descent", max_iter=50, warm_start=slow)
    assert resumed.objective < slow.objective
    with pytest.raises(ko.InputError, match="does not apply"):
        SVM.solve(solver="gradient_descent")


def test_the_table_has_a_row_for_each_sample():
    solution = model_for(losses.Hinge(), C=3, sample_weight=np.arange(40) % 4).solve(1e-9)
    frame = pd.DataFrame(solution.table())
    assert_allclose(frame.margin, SVM.y * solution.decision_function(SVM.X))
    assert_allclose(frame.slack, np.maximum(0, 1 - frame.margin), atol=1e-12)
    assert_allclose(frame.margin[frame.role == "free"], 1, atol=1e-6)
    assert frame.index[frame.role == "bounded"].tolist() == solution.bounded.tolist()
    assert frame.gap_share.sum() <= solution.certificate.gap


def test_a_users_text_stays_text_in_a_notebook():
    def phi(X):
        return X

    phi.__name__ = "<script>$x_1</script>"
    model = ko.svm(SVM.X, np.where(SVM.y > 0, "<b>", "$"), kernel=kernels.Explicit(phi))
    for thing in (model, model.kernel, model.dual(), model.derivation()):
        latex = thing._repr_latex_()
        assert "<" not in latex
        assert latex.replace(r"\$", "").count("$") == 4
    found = model.cross_validate(C=[1], cv=2)
    assert "&lt;script&gt;" in found._repr_html_() and "<script>" not in found._repr_html_()
    assert all(
        "<table>" in thing._repr_html_() for thing in (model.solve(), model.solve().certificate, verify.all(WIDE))
    )


def test_a_kernel_on_named_columns_works_in_every_check():
    frame = pd.DataFrame(SVM.X, columns=[*"uvw"])
    reports = verify.all(ko.svm(frame, SVM.y, kernel=QUADRATIC.on(["u"]) + kernels.Linear()))
    assert reports.holds and not any(report.empty for report in reports.values())


def test_an_infeasible_alpha_or_a_foreign_solution_proves_nothing():
    good = SVM.solve(1e-10)
    assert (
        "dual feasibility" in verify.kkt(SVM.certify(alpha=np.where(good.alpha, good.alpha, -5), coef=good.coef)).note
    )
    for other in (model_for(losses.Hinge(), C=0.1), ko.svm(SVM.X, -SVM.y, C=3)):
        with pytest.raises(ko.InputError, match="not a solution of this model"):
            verify.strong_duality(SVM, primal=other.solve())
    with pytest.raises(ko.InputError, match="model=a Fitted"):
        verify.all(good)


def test_weak_duality_under_a_hard_margin():
    xor = ko.svm(*ko.datasets.xor(), kernel=QUADRATIC, C=np.inf)
    figures = verify.weak_duality(xor, alpha=np.full(4, 0.05), coef=2 * xor.solve().coef).figures
    assert (figures["primal"], figures["dual"]) == pytest.approx((1, 0.16))


def test_rows_of_weight_zero_are_dropped():
    model = model_for(losses.Hinge(), 12, C=np.inf, sample_weight=np.arange(12) % 4)
    assert np.flatnonzero(model.solve().table()["role"] == "dropped").tolist() == [0, 4, 8]
    assert model.derivation().lagrangian(alpha=np.ones(12)) == 9
