"""Limits, resuming, progress, interruption and memory."""

import io
import re
import signal
import sys
import tracemalloc

import numpy as np
import osqp
import pytest
from scipy.spatial.distance import cdist

import kernelopt as ko
from kernelopt import kernels, losses, progress
from kernelopt.losses import Logistic
from tests.samples import classification, model_for

MODELS = {
    "working_set": lambda **options: model_for(losses.Hinge(), 4000, 5, **{"C": 10} | options),
    "newton": lambda **options: model_for(Logistic(), 1500, 5, **{"C": 100} | options),
    "interior_point": lambda **options: model_for(
        losses.Hinge(), 500, 5, kernel=kernels.Polynomial(2), **{"C": 10} | options
    ),
}
each_engine = pytest.mark.parametrize("engine", MODELS)


@each_engine
@pytest.mark.parametrize("limit", [{"max_iter": 2}, {"time_limit": 0}], ids=str)
def test_a_limit_returns_the_best_so_far_with_its_true_gap(engine, limit):
    model = MODELS[engine]()
    early, optimum = model.solve(**limit), model.solve(tol=1e-9).objective
    assert not early.certificate.certified
    assert len(early.trace) == limit.get("max_iter", 1)
    assert early.certificate.dual <= optimum <= early.objective
    risk = model.loss.value(model.loss.margin - model.y * early.decision_function(model.X)).sum()
    norm = early.w @ early.w if model.kernel.dimension(model.X) else early.coef @ model.kernel(model.X) @ early.coef
    assert early.objective == pytest.approx(norm / 2 + model.C * risk, rel=1e-9)


@each_engine
def test_short_runs_resume_until_certified(engine):
    model = MODELS[engine]()
    whole, solution, runs = model.solve(), None, 0
    while runs < len(whole.trace) and not (solution and solution.certificate.certified):
        solution, runs = model.solve(max_iter=3, warm_start=solution), runs + 1
    assert runs > 1
    assert solution.certificate.certified
    assert solution.solver == engine
    assert solution.objective == pytest.approx(whole.objective, rel=2e-6)
    assert model.solve(warm_start=solution).trace == ()


@each_engine
def test_a_warm_start_from_another_model_changes_only_the_path(engine):
    other = MODELS[engine](C=30).solve()
    model = MODELS[engine]()
    assert model.solve(warm_start=other).objective == pytest.approx(model.solve().objective, rel=2e-6)
    with pytest.raises(ko.InputError, match="same rows"):
        model_for(losses.Hinge()).solve(warm_start=other)


class Terminal(io.StringIO):
    def isatty(self):
        return True


Notebook = type("OutStream", (io.StringIO,), {"__module__": "ipykernel.iostream"})


@pytest.mark.parametrize(
    ("stream", "delay", "asked", "shown"),
    [
        (Terminal, 0, None, True),
        (Notebook, 0, None, True),
        (io.StringIO, 0, None, False),
        (Terminal, 1e6, None, False),
        (Terminal, 0, False, False),
        (io.StringIO, 1e6, True, True),
    ],
)
def test_progress_shows_late_and_only_to_a_person(monkeypatch, stream, delay, asked, shown):
    monkeypatch.setattr(progress, "DELAY", delay)
    monkeypatch.setattr(sys, "stderr", stream())
    model_for(losses.Hinge()).solve(progress=asked)
    assert "working_set: gap" in sys.stderr.getvalue() if shown else not sys.stderr.getvalue()


def test_ctrl_c_stops_the_worker_threads_too():
    class Interrupted(kernels.Radial):
        tiles = 0

        def profile(self, d2):
            Interrupted.tiles += d2.size > 1
            if Interrupted.tiles == 3:
                signal.raise_signal(signal.SIGINT)
            return np.exp(-d2)

    with pytest.raises(KeyboardInterrupt):
        Interrupted()(classification(5000)[0])
    assert Interrupted.tiles < 100  # of about 200


def test_ctrl_c_inside_osqp_is_not_mistaken_for_a_failure(monkeypatch):
    solve = osqp.OSQP.solve

    def interrupted(self, **options):
        result = solve(self, **options)
        result.info.status_val = osqp.SolverStatus.OSQP_SIGINT  # how OSQP reports the signal that it catches
        return result

    monkeypatch.setattr(osqp.OSQP, "solve", interrupted)
    with pytest.raises(KeyboardInterrupt):
        model_for(losses.Hinge()).dual().solve()


@pytest.mark.parametrize("loss", [losses.Hinge(), Logistic()], ids=repr)
def test_a_small_budget_gives_the_same_answer_without_the_gram_matrix(loss):
    model = model_for(loss, 6000, 8, C=3)
    roomy = model.solve()
    tracemalloc.start()
    tight = model.solve(memory="30 MB")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6 < 8 * 6000**2
    assert tight.objective == pytest.approx(roomy.objective, rel=2e-6)


def test_a_budget_that_cannot_hold_the_working_copies_is_refused():
    with pytest.raises(ko.TooLarge, match="Give at least"):
        model_for(losses.Hinge(), 50_000).solve(memory="20 MB")


def test_tiles_add_up_to_the_whole_product(random):
    X, v = random.normal(size=(1700, 4)), random.normal(size=1700)
    solution = ko.kernel_ridge(X, v, kernel=kernels.Gaussian(gamma=1)).certify(alpha=v - v.mean())
    expected = np.exp(-cdist(X, X, "sqeuclidean")) @ (v - v.mean()) + solution.intercept
    np.testing.assert_allclose(solution.decision_function(X), expected, atol=1e-11)
    np.testing.assert_allclose(solution.slack, abs(v - expected), atol=1e-11)


@pytest.mark.parametrize("name", ["constraints", "fourier", "unpenalized"])
def test_what_cannot_be_recomputed_counts_against_the_budget(name):
    X, y = classification(3000, 12)
    model = {
        "constraints": ko.svm(X, y).subject_to(ko.constraints.value_at(X[:200] + 1, lower=0, upper=0)),
        "fourier": ko.kernel_logistic(X, y, kernel=kernels.Gaussian(3).fourier(500)),
        "unpenalized": ko.kernel_ridge(X[:700], X[:700, 0], lam=0),
    }[name]
    with pytest.raises(ko.TooLarge) as refusal:
        model.solve(memory="20 MB")
    model.solve(memory=(enough := 1.01e6 * float(re.search(r"the ([\d.]+) MB", str(refusal.value))[1])), max_iter=3)
    tracemalloc.start()
    model.solve(memory=enough, max_iter=3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 20e6 < peak < enough


@pytest.mark.parametrize("engine", [*MODELS, "streaming"])
def test_one_iteration_at_a_time_gets_there(engine):
    model = ko.rbf_network(*classification(500), centers=20) if engine == "streaming" else MODELS[engine]()
    solution = model.solve(solver=engine, max_iter=1)
    for _ in range(150):
        solution = model.solve(solver=engine, max_iter=1, warm_start=solution)
    assert solution.certificate.certified


@pytest.mark.parametrize("inside", [lambda k: k.fourier(600) + k, lambda k: k.after(lambda X: np.tile(X, 200))])
def test_a_budget_counts_features_inside_a_kernel(inside):
    model = model_for(losses.Hinge(), 2000, kernel=inside(kernels.Gaussian(gamma=0.01)))
    with pytest.raises(ko.TooLarge, match="Give at least"):
        model.solve(memory="16 MB")
    model.solve(memory="60 MB", max_iter=2)  # compiles
    tracemalloc.start()
    model.solve(memory="60 MB", max_iter=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 16e6 < peak < 60e6


@pytest.mark.parametrize("limit", [{"max_iter": 1}, {"time_limit": 0}], ids=str)
@pytest.mark.parametrize("loss", [losses.Hinge(), Logistic()], ids=repr)
def test_the_shortest_runs_get_there_where_float32_hides_the_gap(loss, limit):
    model, solution = model_for(loss, 4000, 10, C=300), None
    for _ in range(60):
        solution = model.solve(warm_start=solution, **limit)
    assert solution.certificate.certified
