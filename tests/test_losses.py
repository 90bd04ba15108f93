import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import huber

import kernelopt as ko
from kernelopt import losses
from kernelopt.testing import check_loss
from tests.samples import LOSSES, Exponential, model_for, routes

R = np.linspace(-3, 3, 61)


@pytest.mark.parametrize(
    ("loss", "expected"),
    [
        (losses.Hinge(), np.maximum(R, 0)),
        (losses.SquaredHinge(), np.maximum(R, 0) ** 2),
        (losses.Logistic(), np.log(1 + np.exp(R))),
        (losses.Squared(), R**2 / 2),
        (losses.Huber(0.7), huber(0.7, R)),
        (losses.EpsilonInsensitive(0.4), np.maximum(abs(R) - 0.4, 0)),
        (losses.Pinball(0.2), np.maximum(0.2 * R, -0.8 * R)),
    ],
)
def test_values_follow_the_usual_formulas(loss, expected):
    assert_allclose(loss.value(R), expected, atol=1e-15)


def piecewise(**numbers):
    return type("Own", (losses.Piecewise,), numbers)()


OWN = [
    piecewise(classifies=True, lower=0, upper=1, q=0.5),
    piecewise(classifies=True, q=1),
    piecewise(q=1, epsilon=0.3),
    piecewise(lower=-0.5, upper=2, q=0.2, epsilon=0.1),
    piecewise(lower=-0.3, upper=np.inf, q=1),
    losses.EpsilonInsensitive(0),
]


@pytest.mark.parametrize("loss", LOSSES + OWN, ids=repr)
def test_every_loss_conforms(loss):
    check_loss(loss)


@pytest.mark.parametrize("loss", OWN, ids=repr)
def test_any_four_numbers_work_in_every_engine(loss):
    model = model_for(loss, kernel=ko.kernels.Polynomial(2))
    values = [route.solve().objective for route in routes(model)]
    values += [model.solve(solver=name).objective for name in ("working_set", "interior_point")]
    assert_allclose(values, values[0], rtol=2e-6)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"slope": lambda self, r: 2 * np.exp(r)}, "slope is not"),
        ({"curvature": lambda self, r: 1 + 0 * r}, "curvature is not"),
        ({"conjugate": lambda self, a: a * a}, "conjugate"),
        ({"conjugate": lambda self, a: a * np.log(a) - a}, "right at 0"),
        ({"upper": 1.0}, "between lower and upper"),
        ({"cvxpy_value": lambda self, r: r**2}, "cvxpy_value disagrees"),
    ],
)
def test_check_loss_rejects_faulty_losses(fault, message):
    with pytest.raises(AssertionError, match=message):
        check_loss(type("Faulty", (Exponential,), fault)())


@pytest.mark.parametrize(
    "make", [lambda: losses.Huber(0), lambda: losses.Pinball(1), lambda: losses.EpsilonInsensitive(-1)]
)
def test_bad_parameters_are_refused(make):
    with pytest.raises(ko.InputError):
        make()


@pytest.mark.parametrize(
    "numbers", [(-1, 1, -1, 0), (0, 0, 0, 0), (1, 2, 0, 0), (-1, 1, 0, -0.1), (0, np.inf, 0, 0)], ids=str
)
def test_numbers_that_describe_no_loss_are_refused(numbers):
    loss = type("Own", (losses.Piecewise,), dict(zip(("lower", "upper", "q", "epsilon"), numbers, strict=True)))()
    with pytest.raises(ko.InputError):
        ko.Model(*ko.datasets.wave(), loss=loss)


@pytest.mark.parametrize("q", [0.0, 1.0])
def test_a_one_sided_regression_loss_needs_only_its_intercept(q):
    (X, y), loss = ko.datasets.wave(), type("Own", (losses.Piecewise,), {"lower": 0.0, "upper": 1.0, "q": q})()
    for route in (model := ko.Model(X, y, loss=loss), model.dual()):
        assert (route.solve().objective, route.solve().intercept) == pytest.approx((0, y.max()))


def test_a_one_sided_regression_loss_conforms():
    class Shortfall(losses.Piecewise):
        lower, upper = 0.0, 1.0

    check_loss(Shortfall())


def test_checks_that_need_cvxpy_are_empty_for_a_loss_without_it():
    class Plain(Exponential):
        cvxpy_value, cvxpy_conjugate = losses.Smooth.cvxpy_value, losses.Smooth.cvxpy_conjugate

    reports = ko.verify.all(ko.Model(*ko.datasets.moons(40), loss=Plain()))
    assert reports["strong_duality"].empty
    assert reports["kkt"].holds
    assert not reports["kkt"].empty


def test_a_wide_tube_conforms():
    check_loss(losses.EpsilonInsensitive(10))
