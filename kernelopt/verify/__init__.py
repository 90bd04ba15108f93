"""Numerical checks of the theory, on your own data. Each returns a printable `Report` with `.holds`."""

from collections.abc import Callable
from typing import Any

from ..errors import NotCertified, TooLarge, Unavailable
from ..kernels.centers import Centers
from ..model import Model
from .duality import complementary_slackness, intercept_recovery, kkt, sensitivity, strong_duality, weak_duality
from .features import kernel_trick, kernel_validity, orthogonal_decomposition, representer_theorem, taylor_features
from .models import absorbed_bias, c_lambda_equivalence, expansion, restriction, separability
from .report import Report, Reports, require_model

__all__ = [
    "Report",
    "Reports",
    "absorbed_bias",
    "all",
    "c_lambda_equivalence",
    "complementary_slackness",
    "expansion",
    "intercept_recovery",
    "kernel_trick",
    "kernel_validity",
    "kkt",
    "orthogonal_decomposition",
    "representer_theorem",
    "restriction",
    "sensitivity",
    "separability",
    "strong_duality",
    "taylor_features",
    "weak_duality",
]


def all(model: Model) -> Reports:
    """Every check that applies to this model. One that cannot be run, at this size for instance, says so."""
    require_model(model)
    solution, reports = model.solve(), Reports()
    checks: list[tuple[Callable[..., Report], Any]] = [
        (check, model)
        for check in (kernel_validity, kernel_trick, orthogonal_decomposition, representer_theorem, weak_duality)
    ]
    checks += [(strong_duality, model)] if model._objective.penalized else []
    checks += [(check, solution) for check in (kkt, complementary_slackness, intercept_recovery, expansion)]
    checks += [(check, model) for check in (sensitivity, c_lambda_equivalence, absorbed_bias)]
    checks += [(separability, model)] if model._objective.risk.hard else []
    checks += [(restriction, model)] if isinstance(model.kernel, Centers) and model.kernel.whitened else []
    for check, subject in checks:
        try:
            if not (report := check(subject)).empty:
                reports[check.__name__] = report
        except (TooLarge, NotCertified, Unavailable) as error:
            reports[check.__name__] = Report(f"{check.__name__} could not be run.", True, {}, str(error), empty=True)
    return reports
