"""Is a kernel positive semidefinite? A derivation can prove it; a sample can only refute it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

import numpy as np
from scipy import linalg

from .. import cholesky, parallel
from ..arrays import EPS, Array, Points, spans
from ..errors import InputError

if TYPE_CHECKING:
    from .base import Kernel

FULL_TEST_ROWS = 5_000
SAMPLE_TEST_ROWS = 1_000  # beyond the full test's size, or for a model whose kernel is declared valid
_TILE = 200  # rows and columns


@dataclass(frozen=True)
class Proof:
    steps: tuple[tuple[Kernel, str], ...]  # each a kernel and the rule that makes it valid
    declared: bool = False  # some step is the user's word


def derive(kernel: Kernel, rule: str, *parts: Kernel) -> Proof | None:
    """`kernel` is valid by `rule`, provided that its parts are."""
    proofs = [proof for part in parts if (proof := part.proof())]
    if len(proofs) < len(parts):
        return None
    steps = [step for proof in proofs for step in proof.steps] + [(kernel, rule)]
    return Proof(tuple(steps), any(proof.declared for proof in proofs))


@dataclass(frozen=True, eq=False)
class Validity:
    """A verdict with its evidence. If refuted, `witness` is a v with vᵀKv < 0, or None if K is asymmetric."""

    verdict: Literal["valid", "refuted", "not refuted"]
    reason: str
    derivation: tuple[str, ...] = ()
    witness: Array | None = field(default=None, repr=False)

    def __bool__(self) -> bool:
        return self.verdict != "refuted"

    def __str__(self) -> str:
        return "\n  ".join([f"{self.verdict}: {self.reason}", *self.derivation])


def judge(kernel: Kernel, X: Points, most: int = FULL_TEST_ROWS) -> Validity:
    if (proof := kernel.proof()) and not proof.declared:
        return Validity("valid", "by construction", tuple(dict.fromkeys(f"{k}: {rule}" for k, rule in proof.steps)))
    if X is None:
        raise InputError(f"{kernel} is not valid by construction. Pass rows to test it on: k.validity(X).")
    count = X.shape[0]
    rows = np.arange(count) if count <= most else np.linspace(0, count - 1, SAMPLE_TEST_ROWS).astype(int)
    return examine(kernel(X[rows]), rows, count)


def most_tested(kernel: Kernel) -> int:
    """The rows that a model tests."""
    return SAMPLE_TEST_ROWS if kernel.proof() else FULL_TEST_ROWS


@np.errstate(over="ignore")
def is_single(K: Array) -> bool:
    """Whether it seems to have been rounded to float32, which small whole numbers never are."""
    some = K[:20]
    return np.array_equal(some, some.astype(np.float32)) and not np.array_equal(
        some, some.round().clip(-(2**24), 2**24)
    )


def examine(K: Array, rows: Array, count: int) -> Validity:
    """Test the Gram matrix of `rows` out of `count`, overwriting it.

    It is scaled to a unit diagonal first, so the tolerance is relative to each row's own scale.
    """
    single, sizes = is_single(K), np.abs(K.diagonal())
    scale = 1 / np.sqrt(np.where(sizes > 0, sizes, sizes.max() or np.abs(K).max() or 1.0))
    K *= scale
    K *= scale[:, None]
    tolerance = 16 * max(len(K), 64) * EPS
    rounding, features = (1e-3, "float64") if single else (1e-6, "centered")
    hint = f" (which may be rounding: compute it from {features} features)"
    if not _is_symmetric(K, tolerance):
        i, j = np.unravel_index(np.abs(K - K.T).argmax(), K.shape)
        there, back = np.array([K[i, j], K[j, i]]) / (scale[i] * scale[j])
        return Validity(
            "refuted",
            f"the Gram matrix is not symmetric, so not positive semidefinite: K[{rows[i]}, {rows[j]}] = {there:.17g} "
            f"but K[{rows[j]}, {rows[i]}] = {back:.17g}" + hint * bool(abs(K[i, j] - K[j, i]) < rounding),
        )
    K[np.diag_indices_from(K)] += tolerance
    with parallel.numerics():
        failed_at = 0 if cholesky.factor(K.copy().T) else linalg.lapack.dpotrf(K, clean=False)[1]
        if not failed_at:
            return Validity("not refuted", f"the Gram matrix of {len(K):,} of {count:,} rows is positive semidefinite")
        # Any leading block past the failure holds a witness; a larger one holds a clearer one.
        size = min(len(K), failed_at + 500)
        value, vector = linalg.eigh(K[:size, :size], subset_by_index=[0, 0])
    witness = np.zeros(count)
    witness[rows[:size]] = vector[:, 0] * scale[:size]
    length = np.linalg.norm(witness)
    return Validity(
        "refuted",
        f"the Gram matrix is not positive semidefinite: vᵀKv = {(value[0] - tolerance) / length**2:.3g} for a unit v"
        + hint * bool(value[0] > -rounding),
        witness=witness / length,
    )


def _is_symmetric(K: Array, tolerance: float) -> bool:
    """A tile at a time, which takes a tenth as long as SciPy's test."""

    def strip(rows: slice) -> bool:
        tiles = ((K[rows, columns], K[columns, rows].T) for columns in spans(rows.stop, _TILE))
        return all((np.abs(one - other) <= tolerance * (1 + np.abs(one))).all() for one, other in tiles)

    return all(parallel.run(strip, spans(len(K), _TILE), len(K) > 4 * _TILE))


def require_valid(kernel: Kernel, X: Points, K: Array | None = None) -> tuple[str, ...]:
    """Refuse a kernel that cannot be trusted on X. Returns what a certificate has to assume of it.

    `K` is its Gram matrix there, if that is at hand.
    """
    proof = kernel.proof()
    if proof and not proof.declared:
        return ()
    most = most_tested(kernel)
    if not (validity := judge(kernel, X, most) if K is None else examine(K.copy(), np.arange(len(K)), len(K))):
        clip = "Use k.clipped(X), the nearest valid kernel, as in kernel=ko.kernels.Sigmoid(gamma, coef0).clipped(X)."
        remedy = "Use (K + Kᵀ)/2." if validity.witness is None else clip
        raise InputError(f"{kernel} is not a valid kernel, so no convex program exists: {validity.reason}. {remedy}")
    if X.shape[0] <= most:
        return ()
    if proof is None:
        raise InputError(
            f"{kernel} is not valid by construction, and {X.shape[0]:,} rows are more than the {FULL_TEST_ROWS:,} "
            "on which it can be tested in full. If you know it is positive semidefinite, use k.declared_valid(); "
            "otherwise use k.clipped(sample) on a sample of the rows."
        )
    return (f"the kernel is declared valid, and was tested on only {SAMPLE_TEST_ROWS:,} rows",)
