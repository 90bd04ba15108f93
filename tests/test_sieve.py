"""The sieve alone: a broken one would only be slow, since steps on all the rows take over."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import kernelopt as ko
from kernelopt import losses, routes, runs
from kernelopt.engines import sieve

BY_HAND = {
    losses.Hinge(): lambda y, f: cp.pos(1 - cp.multiply(y, f)),
    losses.EpsilonInsensitive(0.3): lambda y, f: cp.pos(cp.abs(y - f) - 0.3),
    losses.Pinball(0.85): lambda y, f: cp.maximum(0.85 * (y - f), -0.15 * (y - f)),
}


def sample(loss, seed=0, rows=3000, width=4):
    random = np.random.default_rng(seed)
    X = random.standard_t(5, (rows, width))
    y = X @ random.normal(size=width) + 0.5 + random.normal(size=rows)
    return X, np.sign(y) if loss.classifies else y


def linear(loss, X, y, **options):
    return ko.Model(X, y, kernel=ko.kernels.Linear(), loss=loss, **options)


def optimum(loss, X, y, C=1.0, intercept=True, sample_weight=1.0):
    w, b = cp.Variable(X.shape[1]), cp.Variable() if intercept else 0
    risk = cp.sum(cp.multiply(sample_weight, BY_HAND[loss](y, X @ w + b)))
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C * risk)).solve(cp.CLARABEL)


@pytest.fixture(scope="class")
def alone():
    def interior_point(*_):
        pytest.fail("the sieve gave up")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(routes, "interior_point", interior_point)
        yield


@pytest.mark.usefixtures("alone")
class TestAlone:
    @settings(max_examples=15)
    @given(st.sampled_from([*BY_HAND]), st.integers(0, 999), st.floats(-2, 3), st.booleans(), st.sampled_from([0, 2]))
    def test_it_reaches_the_optimum_of_the_program_by_hand(self, loss, seed, power, intercept, spread):
        X, y = sample(loss, seed)
        weights = np.random.default_rng(seed).lognormal(0, spread / 2, len(y))
        options = {"C": 10**power, "intercept": intercept, "sample_weight": weights}
        solution = linear(loss, X, y, **options).solve()
        assert solution.solver == "interior_point"
        assert solution.objective == pytest.approx(optimum(loss, X, y, **options), rel=1e-6)

    @pytest.mark.parametrize("loss", BY_HAND, ids=repr)
    def test_merged_rows_are_exactly_at_their_bounds(self, loss):
        X, y = sample(loss)
        solution = linear(loss, X, y, C=3.7, sample_weight=0.1 + np.arange(len(y)) % 7).solve()
        assert 0 < len(solution.free) <= X.shape[1] + 1 and len(solution.bounded) > 500

    @pytest.mark.parametrize("loss", BY_HAND, ids=repr)
    def test_more_iterations_never_give_a_worse_certificate(self, loss):
        model = linear(loss, *sample(loss), C=10)
        gaps = [model.solve(max_iter=most).certificate.relative_gap for most in range(1, len(model.solve().trace))]
        assert gaps[0] <= 1.001 and (np.diff(np.log(gaps)) < 0.01).all()

    @pytest.mark.parametrize("loss", BY_HAND, ids=repr)
    def test_rows_that_cross_their_kink_are_taken_in(self, loss, monkeypatch):
        X, y = sample(loss)
        hidden = np.isin(np.arange(len(y)), linear(loss, X, y).solve().free)
        crossings, crossed, distances = [], sieve._Merged.crossed, sieve._Rounded.distances
        monkeypatch.setattr(sieve._Merged, "crossed", lambda *given: crossings.append(crossed(*given)) or crossings[-1])
        monkeypatch.setattr(sieve._Rounded, "distances", lambda self, r: distances(self, r) + 100 * hidden)
        assert linear(loss, X, y).solve().objective == pytest.approx(optimum(loss, X, y), rel=1e-6)
        assert crossings[0].any()

    def test_sparse_rows_stay_sparse(self, monkeypatch):
        random, loss = np.random.default_rng(0), losses.Hinge()
        X = sparse.random_array((14_000, 400), density=0.01, format="csr", rng=random)
        y = np.sign(X @ random.normal(size=400) + 0.5 * random.normal(size=14_000))
        monkeypatch.setattr(runs, "feature_factor", lambda *_: pytest.fail("the features were made dense"))
        assert linear(loss, X, y).solve().objective == pytest.approx(optimum(loss, X, y), rel=1e-6)

    @pytest.mark.parametrize("loss", BY_HAND, ids=repr)
    def test_a_path_saves_steps(self, loss):
        (X, y), Cs = sample(loss), [0.03, 0.3, 3]
        path = linear(loss, X, y).path(C=Cs)
        assert [one.objective for one in path] == pytest.approx([optimum(loss, X, y, C) for C in Cs], rel=1e-6)
        assert len(path[-1].trace) < len(linear(loss, X, y, C=Cs[-1]).solve().trace)

    @pytest.mark.parametrize("loss", BY_HAND, ids=repr)
    def test_a_start_from_an_unrelated_problem_does_no_harm(self, loss):
        X, y = sample(loss)
        solution = linear(loss, X, y).solve(warm_start=linear(loss, *sample(loss, seed=1)).solve())
        assert solution.objective == pytest.approx(optimum(loss, X, y), rel=1e-6)

    @pytest.mark.parametrize("loss", BY_HAND, ids=repr)
    def test_a_solve_resumes_from_any_iteration(self, loss):
        model = linear(loss, *sample(loss))
        whole, solution = model.solve(), None
        for _ in range(2 * len(whole.trace)):
            solution = model.solve(max_iter=1, warm_start=solution)
        assert solution.certificate.certified and solution.objective == pytest.approx(whole.objective, rel=1e-6)


def test_when_most_rows_lie_on_the_kink_steps_on_all_of_them_take_over():
    X, _ = sample(losses.Hinge())
    y = np.where(np.arange(len(X)) % 10, 1, -1)  # unrelated to X, so w = 0 and b = 1
    assert linear(losses.Hinge(), X, y).solve().objective == pytest.approx(2 * np.sum(y < 0), rel=1e-6)


@pytest.mark.parametrize("loss", BY_HAND, ids=repr)
@pytest.mark.parametrize("decades", [4, 8, 13])
def test_very_uneven_weights_leave_few_rows_free(loss, decades, random):
    X, y = sample(loss)
    solution = linear(loss, X, y, C=100, sample_weight=10 ** random.uniform(-decades, 0, len(y))).solve()
    assert 0 < len(solution.free) <= X.shape[1] + 1


def test_a_solve_resumes_with_more_memory_and_so_other_routes():
    model = linear(loss := losses.Pinball(0.85), *sample(loss, rows=6000, width=100))
    early = model.solve(max_iter=1, memory="37 MB", solver="interior_point")
    assert model.solve(warm_start=early).objective == pytest.approx(model.solve().objective, rel=1e-6)


@pytest.mark.parametrize("constant", ["X", "y"])
def test_constant_data(constant):
    X, y = sample(loss := losses.Pinball(0.85))
    X, y = (0 * X + 2, y) if constant == "X" else (X, 0 * y + 2)
    assert linear(loss, X, y).solve().objective == pytest.approx(optimum(loss, X, y), rel=1e-6, abs=1e-7)


@pytest.mark.parametrize(("apart", "engine"), [(20, "working_set"), (1, "interior_point")])
def test_classes_that_lie_apart_are_left_to_pairwise_moves(apart, engine):
    y = np.arange(4000) % 2
    X = np.random.default_rng(0).normal(size=(4000, 10)) * 3 + apart * y[:, None]
    solution = ko.svm(X, y, kernel=ko.kernels.Linear()).solve()
    assert {step.solver for step in solution.trace} == {engine}
    alone = ko.svm(X, y, kernel=ko.kernels.Linear()).solve(solver="interior_point")
    assert solution.objective == pytest.approx(alone.objective, rel=2e-6)
