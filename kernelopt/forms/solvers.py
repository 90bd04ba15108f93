"""Calling CVXPY's solvers: quietly, accurately, and without believing their status."""

import ctypes
import os
import signal
import sys
import threading
import warnings
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Any

import cvxpy as cp
import osqp
import osqp.ext_builtin

from ..errors import InputError

# Warning filters, sys.stdout and OSQP's Ctrl-C handler all belong to the whole process.
_ONE_AT_A_TIME = threading.RLock()
if sys.platform != "win32":  # a child would inherit them as another thread's solve has set them
    _release = _ONE_AT_A_TIME.release
    os.register_at_fork(before=_ONE_AT_A_TIME.acquire, after_in_parent=_release, after_in_child=_release)
# OSQP also catches the signal while it polishes, and then reports nothing. Windows builds hide the flag.
_osqp_caught_ctrl_c = getattr(ctypes.CDLL(osqp.ext_builtin.__file__), "osqp_is_interrupted", bool)


def installed(solver: Any, also: Sequence[str] = ()) -> str:
    name = str(solver).upper()
    if name not in (cp.OSQP, cp.CLARABEL) and name not in cp.installed_solvers():
        raise InputError(
            f"solver={solver!r} is not known or not installed. Use one of {[*also, *cp.installed_solvers()]}."
        )
    return name


def settings(solver: str, tol: float, hasty: bool = False) -> list[dict[str, Any]]:
    """Options to try in turn. Solvers' tolerances are on residuals, so they must be well under the gap wanted.

    If `hasty`, the first save time in a way that mostly does a quadratic program no harm.
    """
    tight = max(tol * 1e-4, 1e-14)
    if solver == cp.OSQP:
        # Its accuracy comes from polishing, which needs only the active set to be right.
        common = {
            "polishing": True,
            "polish_refine_iter": 10,
            "eps_prim_inf": 1e-12,
            "eps_dual_inf": 1e-12,
            "max_iter": 4000,
        }
        return [common | {"eps_abs": eps, "eps_rel": eps} for eps in (1e-4,) * hasty + (1e-5, max(tight, 1e-9))]
    if solver == cp.CLARABEL:
        common = {
            "tol_gap_abs": 0.0,
            "tol_gap_rel": tight,
            "tol_feas": tight,
            "tol_infeas_abs": 1e-14,
            "tol_infeas_rel": 1e-14,
            "accept_unknown": True,
        }
        # On exponential cones the default steps can come so near the boundary that progress stops.
        careful = [common | {"max_step_fraction": fraction} for fraction in (0.99, 0.8)]
        return [common | {"iterative_refinement_enable": False}] * hasty + careful
    if solver == cp.SCS:
        return [{"eps_abs": tight, "eps_rel": tight}]
    return [{}]


class _Muted:
    """A stream that drops what one thread writes: OSQP prints some messages whatever `verbose` says."""

    def __init__(self) -> None:
        self.stream, self.thread = sys.stdout, threading.get_ident()

    def write(self, text: str) -> int:
        return len(text) if threading.get_ident() == self.thread else self.stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


def _stream(verbose: bool) -> Any:
    return sys.stdout if verbose else _Muted()


def _caught_ctrl_c(solver: str, raw: Any) -> bool:
    return solver == cp.OSQP and (raw.info.status_val == osqp.SolverStatus.OSQP_SIGINT or _osqp_caught_ctrl_c())


def run(problem: cp.Problem, solver: str, options: dict[str, Any], resume: bool) -> tuple[Any, Any] | None:
    """Solve. If the problem now holds fresh values, return what the solver was given and what it gave back."""
    options = dict(options)
    verbose, warm_start = options.pop("verbose", False), options.pop("warm_start", resume and solver == cp.OSQP)
    with _ONE_AT_A_TIME, warnings.catch_warnings(action="ignore"), redirect_stdout(_stream(verbose)):
        try:
            data, chain, inverse = problem.get_problem_data(solver, solver_opts=options)
        except cp.SolverError as error:
            raise InputError(f"{solver} cannot solve this kind of program ({error}). Use CLARABEL.") from error
        try:
            while _caught_ctrl_c(solver, raw := chain.solve_via_data(problem, data, warm_start, verbose, options)):
                signal.raise_signal(signal.SIGINT)  # for Python's handler, which interrupts only the main thread
            problem.unpack_results(raw, chain, inverse)
        except cp.SolverError as error:
            if isinstance(error.__context__, ValueError | TypeError):
                raise InputError(f"{solver} refused its options ({error}). Check their names and values.") from error
            return None
        except (TypeError, ValueError) as error:
            raise InputError(f"{solver} refused its options ({error}). Check their names and values.") from error
    return (data, raw) if problem.status in cp.settings.SOLUTION_PRESENT else None
