"""The same networks on Dask collections, and on a cluster on the loopback interface."""

import os
import signal
import threading
import time

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import kernelopt as ko
from kernelopt import losses, progress
from tests.samples import classification

X, y = classification(6000)
X, y = X[np.argsort(y, kind="stable")], np.sort(y)  # so that some chunks hold one class
CHUNKS = (1000, 0, 2500, 1, 2499)


@pytest.fixture
def client():
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0", silence_logs=50
    )
    with cluster, Client(cluster) as client:
        yield client


@pytest.mark.parametrize("loss", [losses.Logistic(), losses.Hinge(), losses.Squared()], ids=repr)
def test_uneven_empty_and_one_class_chunks_give_the_local_answer(loss):
    weights = np.arange(len(y)) % 3
    local = ko.rbf_network(X, y, centers=12, loss=loss, sample_weight=weights).solve(tol=1e-9)
    lazy = da.from_array(X, (CHUNKS, 2))
    solution = ko.rbf_network(lazy, da.from_array(y, 700), centers=12, loss=loss, sample_weight=weights).solve()
    assert_array_equal(solution.points, local.points)
    assert solution.objective == pytest.approx(local.objective, rel=1e-6)
    for result in (scores := solution.decision_function(lazy), solution.predict(lazy), solution.alpha):
        assert isinstance(result, da.Array)
    assert_allclose(scores.compute(), solution.decision_function(X))
    assert_allclose(solution.slack.compute(), local.slack, atol=2e-2)


def test_frames_with_text_labels():
    frame = dd.from_pandas(
        pd.DataFrame(X, columns=list("abc")).assign(label=np.where(y > 0, "yes", "no")), npartitions=3
    )
    solution = ko.rbf_network(frame[list("abc")], frame["label"], centers=12).solve()
    local = ko.rbf_network(X, y, centers=12).solve()
    assert_allclose(solution.predict_proba(frame[list("cab")]).compute(), local.predict_proba(X), atol=1e-2)
    assert set(solution.predict(frame[list("abc")]).compute()) == {"yes", "no"}


def test_an_exact_model_gathers_a_small_array_and_refuses_a_large_one():
    assert ko.svm(da.from_array(X[::20], 70), y[::20]).solve().objective == ko.svm(X[::20], y[::20]).solve().objective
    with pytest.raises(ko.TooLarge, match="rbf_network"):
        ko.svm(da.zeros((10**9, 5)), da.zeros(10**9))


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning", "ignore::ResourceWarning")
@pytest.mark.parametrize("kill", [False, True])
def test_a_cluster_gives_the_local_answer_even_if_a_worker_dies(client, kill, monkeypatch):
    victims = list(client.run(os.getpid).values())[:kill]

    def after_a_pass(self, solver, gap):
        while victims:
            os.kill(victims.pop(), signal.SIGKILL)

    local = ko.rbf_network(X, y, centers=12).solve()
    monkeypatch.setattr(progress.Progress, "update", after_a_pass)
    solution = ko.rbf_network(client.persist(da.from_array(X, (CHUNKS, 3))), y, centers=12).solve()
    assert len(solution.trace) > 1
    assert not victims
    client.wait_for_workers(2)  # a cluster cannot close while it restarts a worker
    assert solution.objective == pytest.approx(local.objective, rel=1e-6)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning", "ignore::ResourceWarning")
def test_a_grid_runs_on_the_cluster_through_joblib(client):
    model = ko.svm(X[::20], y[::20])
    with parallel_config("dask"):
        remote = model.cross_validate(C=[0.1, 1, 10], n_jobs=-1)
    assert_array_equal(remote.scores, model.cross_validate(C=[0.1, 1, 10]).scores)


@pytest.mark.parametrize("source", ["dask", "memory map"])
def test_a_custom_function_is_never_called_twice_at_once(source, tmp_path):
    busy = threading.Lock()

    def gaussian(A, B):
        assert busy.acquire(blocking=False)
        time.sleep(0.001)
        busy.release()
        return np.exp(-cdist(A, B, "sqeuclidean"))

    np.save(tmp_path / "X.npy", X)
    rows = da.from_array(X, chunks=(1000, -1)) if source == "dask" else np.load(tmp_path / "X.npy", mmap_mode="r")
    custom, built_in = (
        ko.rbf_network(rows, y, centers=X[::600], kernel=kernel).solve(solver="streaming")
        for kernel in (ko.kernels.Custom(gaussian, vectorized=True), ko.kernels.Gaussian(gamma=1))
    )
    assert_allclose(custom.objective, built_in.objective, rtol=2e-6)


@pytest.mark.parametrize("state", [ko.svm, ko.rbf_network])
def test_a_frame_whose_order_changes_from_run_to_run_is_refused_until_persisted(state):
    table = pd.DataFrame(X[:900], columns=list("abc")).assign(day=np.arange(900) % 7, label=X[:900, 0] > 0)
    frame = dd.from_pandas(table, npartitions=4).sort_values("day")
    with pytest.raises(ko.InputError, match="persist"):
        state(frame[list("abc")], frame["label"])
    solution = state((kept := frame.persist())[list("abc")], kept["label"]).solve()
    expected = state(table[list("abc")], table["label"]).solve().predict(kept[list("abc")].compute())
    assert (solution.predict(kept[list("abc")]).compute() == expected).mean() > 0.99
    with pytest.raises(ko.InputError, match="persist"):
        solution.predict(frame[list("abc")])


def test_rows_that_streaming_cannot_certify_are_gathered():
    random = np.random.default_rng(0)
    rows = np.column_stack([random.integers(1990, 2024, 600), np.exp(random.normal(12, 0.6, 600))])
    targets = rows @ [3000, 1.1] + random.normal(0, 3e4, 600)
    settings = {"kernel": ko.kernels.Polynomial(2), "loss": losses.Squared()}
    solution = ko.rbf_network(da.from_array(rows, (200, 2)), targets, centers=20, **settings).solve()
    assert solution.solver != "streaming"
    assert solution.objective == pytest.approx(ko.Model(rows, targets, **settings).solve().objective, rel=2e-6)


def test_every_check_runs_or_says_that_it_cannot():
    reports = ko.verify.all(ko.rbf_network(da.from_array(X[::100], chunks=20), y[::100], centers=5))
    assert reports.holds and reports["intercept_recovery"].empty and not reports["sensitivity"].empty
