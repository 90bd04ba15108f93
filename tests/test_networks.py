"""RBF networks, in memory, streamed and memory-mapped."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import pairwise_distances_argmin, rbf_kernel
from sklearn.pipeline import make_pipeline

import kernelopt as ko
from kernelopt import kernels, losses
from kernelopt.solution import exact_bound
from tests.samples import LOSSES, classification, houses, regression, routes

KERNEL = kernels.Gaussian(gamma=0.3)
UNSEEN = regression(30, seed=9)[0]
each_route = pytest.mark.parametrize("solver", [None, "streaming"])


def data_for(loss, rows):
    return (classification if loss.classifies else regression)(rows)


@each_route
@pytest.mark.parametrize("loss", LOSSES, ids=repr)
def test_with_every_row_as_a_center_it_is_the_exact_model(loss, solver):
    X, y = data_for(loss, 60)
    exact = ko.Model(X, y, kernel=KERNEL, loss=loss, C=3).solve(tol=1e-10)
    network = ko.rbf_network(X, y, centers=X, kernel=KERNEL, loss=loss, C=3).solve(tol=1e-7, solver=solver)
    assert network.objective == pytest.approx(exact.objective, rel=1e-7)
    assert_allclose(network.decision_function(UNSEEN), exact.decision_function(UNSEEN), atol=1e-3)
    assert network.exact_bound().relative_gap < 1.1e-7


@each_route
def test_it_equals_nystroem_then_logistic_regression(solver):
    X, y = classification(3000)
    peer = make_pipeline(
        Nystroem(gamma=0.3, n_components=40, random_state=0),
        LogisticRegression(alpha=1 / 2, solver="newton-cholesky", tol=1e-12),
    )
    centers = peer.fit(X, y)[0].components_
    solution = ko.rbf_network(X, y, centers=centers, kernel=KERNEL, C=2).solve(tol=1e-12, solver=solver)
    assert_allclose(solution.predict_proba(UNSEEN), peer.predict_proba(UNSEEN), atol=1e-5)
    assert_array_equal(solution.points, centers)
    by_hand = rbf_kernel(UNSEEN, centers, gamma=0.3) @ solution.coef + solution.intercept
    assert_allclose(solution.decision_function(UNSEEN), by_hand, atol=1e-9)
    assert "40 centers" in str(solution.certificate)


@each_route
def test_the_ridge_penalty_is_logistic_regression_on_the_activations(solver):
    X, y = classification(500)
    peer = LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(rbf_kernel(X, X[:20], gamma=0.3), y)
    solution = ko.rbf_network(X, y, centers=X[:20], kernel=KERNEL, penalty="ridge").solve(tol=1e-12, solver=solver)
    assert_allclose(solution.coef, peer.coef_[0], atol=1e-4)
    with pytest.raises(ko.InputError, match='penalty="kernel"'):
        solution.exact_bound()


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("loss", LOSSES, ids=repr)
def test_the_forms_and_both_engines_agree(loss, intercept):
    X, y = data_for(loss, 80)
    weights = np.arange(80) % 3
    model = ko.rbf_network(
        X,
        y + 1e6 * intercept * (not loss.classifies),
        centers=8,
        loss=loss,
        lam=0.01,
        intercept=intercept,
        sample_weight=weights,
    )
    streamed = model.solve(tol=1e-8, solver="streaming")
    for route in routes(model):
        other = route.solve(tol=1e-8)
        assert other.objective == pytest.approx(streamed.objective, rel=2e-8)
        assert_allclose(other.coef, streamed.coef, atol=1e-2)
    assert_allclose(streamed.slack, other.slack, atol=1e-3)
    assert_allclose(streamed.alpha, other.alpha, atol=1e-4)
    assert_array_equal(streamed.support, other.support)
    assert streamed.certificate.shares.sum() <= streamed.certificate.gap


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
def test_streaming_many_rows_gives_true_bounds_at_every_step(loss):
    X, y = data_for(loss, 20_000)
    model = ko.rbf_network(X, y, centers=X[:25], kernel=KERNEL, loss=loss, C=5)
    streamed = model.solve(solver="streaming")
    optimum = ko.Model(model.kernel.features(X), y, kernel=kernels.Linear(), loss=loss, C=5).solve(tol=1e-10).objective
    assert streamed.certificate.certified
    assert all(step.dual <= optimum <= step.primal * (1 + 1e-10) for step in streamed.trace)


def test_streaming_stops_at_a_limit_and_resumes():
    model = ko.rbf_network(*classification(5000), centers=20, loss=losses.Hinge())
    solution, runs = model.solve(solver="streaming", max_iter=5), 1
    assert not solution.certificate.certified
    while not solution.certificate.certified and runs < 30:
        solution, runs = model.solve(solver="streaming", max_iter=5, warm_start=solution), runs + 1
    assert solution.objective == pytest.approx(model.solve().objective, rel=2e-6)


@pytest.mark.parametrize("placement", ["kmeans", "uniform", "cholesky"])
def test_weights_equal_repeats_in_any_order(placement, random, monkeypatch):
    monkeypatch.setattr("kernelopt.network.SAMPLE", 100)
    (X, y), weights, order = classification(2500), random.integers(0, 4, 2500), random.permutation(2500)
    weighted = ko.rbf_network(X[order], y[order], centers=7, placement=placement, sample_weight=weights[order])
    repeated = ko.rbf_network(X.repeat(weights, axis=0), y.repeat(weights), centers=7, placement=placement)
    one, two = weighted.solve(tol=1e-11), repeated.solve(tol=1e-11)
    assert_array_equal(one.points, two.points)
    assert_allclose(one.decision_function(UNSEEN), two.decision_function(UNSEEN), atol=1e-4)
    assert not np.array_equal(
        one.points, ko.rbf_network(X, y, centers=7, placement=placement, random_state=1).solve().points
    )


@each_route
def test_duplicate_and_nearly_dependent_centers_are_harmless(solver):
    X, y = classification(400)
    plain, crowded = (
        ko.rbf_network(X, y, centers=centers, kernel=KERNEL, C=100).solve(tol=1e-9, solver=solver)
        for centers in (X[:10], np.vstack([X[:10], X[:10], X[:10] + 1e-12]))
    )
    assert_allclose(crowded.decision_function(UNSEEN), plain.decision_function(UNSEEN), atol=1e-3)


@each_route
def test_the_exact_bound_holds_and_closes_with_more_centers(solver, monkeypatch):
    X, y = classification(3000)
    optimum = ko.kernel_logistic(X, y, kernel=KERNEL, lam=1e-3).solve().objective
    solutions = [ko.rbf_network(X, y, centers=t, kernel=KERNEL, lam=1e-3).solve(solver=solver) for t in (15, 40, 200)]
    bounds = [solution.exact_bound() for solution in solutions]
    assert all(bound.lower <= optimum <= bound.upper * (1 + 1e-6) and not bound.estimated for bound in bounds)
    assert bounds[0].relative_gap > bounds[1].relative_gap > 10 * bounds[2].relative_gap
    beta = solutions[1].alpha * y
    a = np.abs(beta) * 3000
    by_hand = -np.mean(a * np.log(a) + (1 - a) * np.log1p(-a)) - beta @ KERNEL(X) @ beta / 2e-3
    assert bounds[1].lower == pytest.approx(by_hand, rel=1e-5)
    monkeypatch.setattr(exact_bound, "LARGEST", 2000)
    estimate = solutions[1].exact_bound()
    assert "estimated" in str(estimate)
    assert 0.3 < estimate.relative_gap / bounds[1].relative_gap < 3


def test_any_solution_is_a_two_layer_network():
    X, y = classification(50)
    for model in (ko.svm(X, y), ko.svm(X, y, kernel=kernels.Linear()), ko.rbf_network(X, y, centers=5)):
        solution = model.solve()
        network = solution.network()
        assert_allclose(
            network.activations(UNSEEN) @ network.weights + network.bias, solution.decision_function(UNSEEN), atol=1e-8
        )
        assert len(network.centers) == np.count_nonzero(solution.coef)


def test_a_memory_map_is_read_in_blocks(tmp_path):
    X, y = classification(300_000, 30)
    np.save(tmp_path / "X.npy", X)
    mapped, settings = (
        np.load(tmp_path / "X.npy", mmap_mode="r"),
        {"centers": X[:60], "kernel": kernels.Gaussian(gamma=0.02)},
    )
    model = ko.rbf_network(mapped, y, **settings)
    tracemalloc.start()
    solution = model.solve()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2
    assert solution.objective == ko.rbf_network(X, y, **settings).solve().objective
    assert_allclose(solution.decision_function(mapped)[-5:], solution.decision_function(X[-5:]))
    stored = pickle.dumps(solution)
    assert len(stored) < 200_000
    assert_array_equal(pickle.loads(stored).predict(X[:9]), solution.predict(X[:9]))


@each_route
def test_frames_sparse_rows_and_strings(solver):
    X, y = classification(200)
    clean = ko.rbf_network(X, y, centers=6).solve(1e-10, solver).decision_function(UNSEEN)
    frame = pd.DataFrame(X, columns=list("abc"))
    named = ko.rbf_network(frame, pd.Series(np.where(y > 0, "yes", "no")), centers=6).solve(1e-10, solver)
    assert_allclose(named.decision_function(pd.DataFrame(UNSEEN, columns=list("abc"))[list("cab")]), clean)
    assert_allclose(
        ko.rbf_network(sparse.csr_array(X), y, centers=6).solve(1e-10, solver).decision_function(UNSEEN),
        clean,
        atol=1e-4,
    )
    words, overlap = ["cat", "cart", "act", "dog", "god", "good"], kernels.Custom(lambda a, b: len(set(a) & set(b)))
    model = ko.rbf_network(words, [0, 0, 0, 1, 1, 1], centers=4, placement="cholesky", kernel=overlap)
    assert model.solve(solver=solver).predict(["tact", "dodo"]).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"centers": 0}, "centers=0"),
        ({"centers": 10**6}, "limit of 5,000"),
        ({"centers": [[1.0]]}, "3 columns are expected"),
        ({"centers": np.empty((0, 3))}, "no rows"),
        ({"centers": None}, "centers=None"),
        ({"penalty": "l1"}, "'kernel', 'ridge'"),
        ({"placement": "grid"}, "'kmeans'"),
        ({"kernel": kernels.Precomputed()}, "precomputed"),
        ({"kernel": kernels.Sigmoid(), "centers": 30}, "clipped"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(ko.InputError, match=message):
        ko.rbf_network(*classification(), **options)


def test_a_bad_value_deep_in_a_memory_map_is_found(tmp_path):
    X, y = classification(9000)
    X[8500, 1] = np.nan
    np.save(tmp_path / "X.npy", X)
    with pytest.raises(ko.InputError, match=r"X\[8500, 1\] is NaN"):
        ko.rbf_network(np.load(tmp_path / "X.npy", mmap_mode="r"), y)


@pytest.mark.parametrize("C", [0.01, 1])
def test_streaming_does_not_cycle_across_the_hinge_when_one_class_is_rare(C, random):
    X = random.normal(size=(900, 12))
    model = ko.rbf_network(X, random.random(900) < 0.13, centers=X[:3], loss=ko.losses.Hinge(), C=C, penalty="ridge")
    assert model.solve(solver="streaming").objective == pytest.approx(model.primal().solve().objective, rel=2e-6)


def test_k_means_takes_sparse_rows_with_long_indices():
    X, y = classification(120, 6)
    short = sparse.csr_array(X * (X > 0))
    long = sparse.csr_array((short.data, short.indices.astype(np.int64), short.indptr.astype(np.int64)), short.shape)
    assert ko.rbf_network(long, y, centers=9).solve().objective == ko.rbf_network(short, y, centers=9).solve().objective


def assert_streams_to_the_same_optimum(model, most):
    streamed = model.solve(solver="streaming", max_iter=most)
    assert streamed.certificate.certified
    assert_allclose(streamed.objective, model.solve(solver="interior_point").objective, rtol=2e-6)


@pytest.mark.parametrize("seed", range(4))
def test_streaming_survives_a_step_that_leaves_no_row_on_the_kink(seed):
    random = np.random.default_rng(seed)
    X = np.c_[random.integers([2015, 1, 0], [2024, 5, 2], (2000, 3)), random.choice([9.99, 19.99, 49.99], 2000)]
    f = (X - X.mean(axis=0)) / X.std(axis=0) @ random.normal(size=4) + 0.5 * random.normal(size=2000)
    assert_streams_to_the_same_optimum(ko.rbf_network(X, f > np.quantile(f, 0.9), loss=losses.Hinge()), 200)


@pytest.mark.parametrize("units", [1, 1e5])
def test_streaming_is_quick_on_far_rows_and_on_a_narrow_parabola(units):
    X, y = houses(5000)
    model = ko.rbf_network(X, units * y, centers=80, loss=losses.Huber(1), C=1000 * units, placement="uniform")
    assert_streams_to_the_same_optimum(model, 50)


def test_a_solve_that_proves_nothing_still_returns_its_best_function():
    X, y = houses(300)
    try:
        solution = ko.rbf_network(
            X / [1, 1, 7], y, kernel=kernels.Linear(), loss=losses.Squared(), penalty="ridge"
        ).solve()
    except ko.NotCertified as error:
        solution = error.solution
    assert np.mean((solution.predict(X / [1, 1, 7]) - y) ** 2) < 0.02


def test_sparse_centers_are_the_weighted_means_of_their_nearest_rows(random):
    X = sparse.random_array((300, 500), density=0.02, rng=random, format="csr")
    weights = 1 + np.arange(300) % 3
    centers = ko.rbf_network(X, weights == 1, centers=70, sample_weight=weights).solve().points.toarray()
    nearest = pairwise_distances_argmin(X.toarray(), centers)
    for number, center in enumerate(centers):
        assert_allclose(center, np.average(X.toarray(), axis=0, weights=weights * (nearest == number)), atol=1e-12)


@pytest.mark.parametrize("loss", [losses.Squared(), losses.Huber(0.5)], ids=repr)
def test_centers_that_span_a_polynomial_of_raw_columns_give_the_exact_model(loss, tmp_path):
    random, kernel = np.random.default_rng(0), kernels.Polynomial(2)
    unit = random.normal(size=(400, 3))
    rows, targets = unit * [0.02, 1, 30] + [0, 60, 500], unit[:, 0] * unit[:, 1] + 30 * unit[:, 0] ** 2
    exact = ko.Model(rows, targets, kernel=kernel, loss=loss, C=1e4).primal().solve()
    solution = ko.rbf_network(rows, targets, centers=40, kernel=kernel, loss=loss, C=1e4).solve()
    assert solution.objective == pytest.approx(exact.objective, rel=2e-6)
    solution.save(tmp_path / "model")
    loaded = ko.load(tmp_path / "model")
    assert_allclose(loaded.predict(rows), exact.predict(rows), atol=0.05)
    assert loaded.coef.shape == (40,)


def test_centers_on_features_have_the_output_weights_of_their_function():
    rows = np.random.default_rng(0).normal(size=(300, 4)) * [1, 1e-2, 1, 1e3]
    for centers in (3, 20):
        model = ko.rbf_network(rows, rows[:, 0] > 0, centers=rows[:centers], kernel=kernels.Linear() + 1e-6)
        for solution in (model.solve(), model.solve(solver="streaming")):
            weights = solution.coef
            assert_allclose(
                model.kernel.kernel(rows, rows[:centers]) @ weights + solution.intercept,
                solution.decision_function(rows),
                atol=1e-5,
            )
            assert weights @ model.kernel.kernel(rows[:centers]) @ weights == pytest.approx(
                solution.w @ solution.w, rel=1e-5
            )


def test_rows_too_wide_to_copy_within_the_budget_are_streamed():
    model = ko.rbf_network(*regression(4000, 400), centers=10, loss=losses.Squared())
    assert (solution := model.solve(memory="45 MB")).solver == "streaming"
    assert solution.objective == pytest.approx(model.solve().objective, rel=2e-6)


def test_weak_duality_does_not_build_the_gram_matrix():
    model = ko.rbf_network(*classification(10_000), centers=10)
    tracemalloc.start()
    report, peak = ko.verify.weak_duality(model), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert report.holds and peak < 1e8
