"""scikit-learn's way of naming a kernel and of tuning its parameters or a loss's."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn import clone

from .. import inputs, kernels
from ..arrays import Array, Points
from ..errors import InputError
from ..kernels import Kernel

_NAMES = ("rbf", "linear", "poly", "polynomial", "laplacian", "sigmoid", "cosine", "precomputed")


def make_kernel(settings: Mapping[str, Any], X: Points, weights: Array) -> Kernel:
    kernel, gamma = settings["kernel"], settings["gamma"]
    if isinstance(kernel, Kernel):
        return kernel
    if isinstance(kernel, type):
        raise InputError(f"kernel={kernel.__name__} is a class. Call it, with (), to make one.")
    if callable(kernel):  # KernelRidge calls it on each pair of rows, unless it is one of scikit-learn's
        from sklearn import gaussian_process

        extra, theirs = settings.get("kernel_params"), isinstance(kernel, gaussian_process.kernels.Kernel)
        own, on_blocks = clone(kernel) if theirs else kernel, theirs or "kernel_params" not in settings
        return kernels.Custom(partial(own, **extra) if extra else own, vectorized=on_blocks)
    name = inputs.choice("kernel", kernel, _NAMES)
    if name in ("linear", "cosine", "precomputed"):
        return {"linear": kernels.Linear(), "cosine": kernels.Linear().normalized()}.get(name, kernels.Precomputed())
    if gamma is None or (isinstance(gamma, str) and inputs.choice("gamma", gamma, ("scale", "auto")) == "auto"):
        gamma = 1 / X.shape[1]
    elif isinstance(gamma, str) and name != "rbf":
        gamma = vars(kernels.Gaussian().resolved(inputs.matrix("X", X), weights, None))["gamma"]
    if name in ("rbf", "laplacian"):
        return (kernels.Gaussian if name == "rbf" else kernels.Laplacian)(gamma=gamma)
    if name == "sigmoid":
        return kernels.Sigmoid(gamma, settings["coef0"])
    return kernels.Polynomial(settings["degree"], gamma, settings["coef0"])


def parameters(owner: Any, prefix: str) -> dict[str, Any]:
    """The parameters of a kernel or a loss, and those of its parts, under scikit-learn's nested names."""
    found: dict[str, Any] = {}
    if not is_dataclass(owner):
        return found
    for field in [field for field in fields(owner) if field.init]:
        name, value = f"{prefix}__{field.name}", getattr(owner, field.name)
        found |= {name: value} | parameters(value, name)
    return found


def changed(owner: Any, prefix: str, name: str, value: Any) -> Any:
    """A copy of the kernel or loss with one such parameter replaced."""
    if hasattr(owner, "set_params"):
        return clone(owner).set_params(**{name: value})
    if f"{prefix}__{name}" not in (known := parameters(owner, prefix)):
        raise InputError(f"{prefix}={owner!r} has no parameter {name!r}. Use one of {[*known]}.")
    first, _, rest = name.partition("__")
    synonyms = {"sigma": None, "gamma": None} if isinstance(owner, kernels.Gaussian) else {}
    part = changed(getattr(owner, first), f"{prefix}__{first}", rest, value) if rest else value
    new = replace(owner, **synonyms | {first: part})
    if getattr(owner, "_labels", None) and first not in synonyms and not np.ndim(getattr(owner, first)):
        vars(new)["_labels"] = owner._labels  # of a series in another field
    return new
