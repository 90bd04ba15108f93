"""The working-set engine's regimes, each held alone: a broken one would only be slow, since the next takes over."""

import tracemalloc

import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

import kernelopt as ko
from kernelopt import cholesky, kernels, losses
from kernelopt.engines import blocks, face, kept, working_set
from kernelopt.kernels import radial
from tests.samples import classification, model_for

KINKED = [losses.Hinge(), losses.SquaredHinge(), losses.EpsilonInsensitive(0.2), losses.Pinball(0.3)]


def forbid(monkeypatch, owner, name):
    monkeypatch.setattr(owner, name, lambda *arguments, **options: pytest.fail(f"{name} was called"))


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("loss", KINKED, ids=repr)
@pytest.mark.parametrize(("rows", "width"), [(150, 6), (700, 6), (1300, 300)])
def test_kept_rounds_alone_reach_the_optimum_of_the_interior_point_method(rows, width, loss, intercept, monkeypatch):
    weights = np.random.default_rng(0).integers(0, 4, rows)
    model = model_for(loss, rows, width, C=0.3, intercept=intercept, sample_weight=weights)
    expected = model.solve(solver="interior_point").objective
    monkeypatch.setattr(working_set, "_ONCE", np.inf)  # or a block would probe whether to compute all the rows
    monkeypatch.setattr(working_set, "_CHEAP", np.inf)
    forbid(monkeypatch, blocks.Blocks, "solve")
    assert model.solve(solver="working_set").objective == pytest.approx(expected, rel=2e-6)


@pytest.mark.parametrize("loss", KINKED[:3], ids=repr)
def test_a_path_computes_each_kernel_row_once(loss, monkeypatch):
    Cs, grams, advance = [0.03, 0.1, 0.3, 1], set(), kept.KeptGram.advance
    expected = [model_for(loss, 800, 6, C=C).solve(solver="interior_point").objective for C in Cs]
    monkeypatch.setattr(kept.KeptGram, "advance", lambda gram, *rest: grams.add(gram) or advance(gram, *rest))
    forbid(monkeypatch, blocks.Blocks, "solve")
    assert [one.objective for one in model_for(loss, 800, 6).path(C=Cs)] == pytest.approx(expected, rel=2e-6)
    (gram,) = grams
    assert 0 < gram.count == np.count_nonzero(gram.slots >= 0)


@pytest.mark.parametrize("loss", KINKED, ids=repr)
def test_one_block_alone_follows_a_path_of_few_rows(loss, monkeypatch):
    Cs = [0.03, 0.1, 0.3, 1]
    expected = [model_for(loss, 200, 6, C=C).solve(solver="interior_point").objective for C in Cs]
    forbid(monkeypatch, working_set, "_Search")
    assert [one.objective for one in model_for(loss, 200, 6).path(C=Cs)] == pytest.approx(expected, rel=2e-6)


@pytest.mark.parametrize("rows", [150, 700])
def test_every_round_of_a_compiled_call_is_an_iteration(rows):
    model = model_for(losses.Hinge(), rows, 6, C=3)
    whole = [step.dual for step in model.solve(1e-11, solver="working_set").trace]
    assert len(whole) > 2
    for most in range(1, len(whole) - 1):
        cut = model.solve(1e-11, solver="working_set", max_iter=most)
        assert [step.dual for step in cut.trace] == pytest.approx(whole[:most], rel=1e-9)
        assert cut.certificate.dual == pytest.approx(whole[most - 1], rel=1e-6)


@pytest.mark.parametrize(("rows", "width"), [(3000, 40), (2000, 400), (1700, 700)])
def test_mostly_free_rows_need_no_newton_step(rows, width, monkeypatch):
    X, y = classification(rows, width)
    forbid(monkeypatch, blocks, "newton_step")
    solution = ko.svm(X, y, kernel=kernels.Gaussian(gamma=1 / width), C=10).solve()
    expected = SVC(C=10, gamma=1 / width, tol=1e-6).fit(X, y).decision_function(X[:50])
    assert len(solution.free) > 0.7 * rows
    assert solution.decision_function(X[:50]) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("kernel", [ko.kernels.Laplacian(7e-5), ko.kernels.Gaussian(gamma=7e-5)])
def test_float64_gets_its_turn_when_twins_at_a_huge_C_drown_float32(kernel, random):
    X = np.tile(random.normal(size=(1350, 140)), (2, 1))
    y = np.sin(2 * X[:, 0]) + 0.3 * random.normal(size=len(X))
    assert ko.svr(X, y, kernel=kernel, C=1e5).solve(solver="working_set").certificate.certified


@pytest.mark.parametrize("rows", [250, 600, 1200, 2400, 2900])
def test_costly_rows_that_are_nearly_all_needed_are_computed_once(rows, monkeypatch):
    (X, y), entries, products = classification(rows, 200), [], radial.powers_of_two
    monkeypatch.setattr(radial, "powers_of_two", lambda tile, low: entries.append(tile.nbytes) or products(tile, low))
    found = ko.svm(X, y, C=0.1).solve()
    assert len(found.support) > 0.9 * rows and sum(entries) <= 8 * rows**2 * (0.85 if rows > 1000 else 1)
    assert found.decision_function(X) == pytest.approx(SVC(C=0.1, tol=1e-6).fit(X, y).decision_function(X), abs=5e-3)


@pytest.mark.parametrize("most_pins", [800, 6])
def test_each_newton_step_on_a_flat_face_gets_somewhere(most_pins, monkeypatch):
    """Half of the free multipliers would leave their box in a plain Newton step."""
    random = np.random.default_rng(0)
    X, beta = random.normal(size=(400, 2)), np.append(0, np.linspace(-900, 900, 400))
    K, wanted = np.pad(rbf_kernel(X, gamma=1), (1, 0)), np.append(0, random.choice([-1.0, 1.0], 400))
    ends, start, gradient = np.append(0, np.full(400, 1e3)), beta.copy(), wanted.copy()
    monkeypatch.setattr(face, "_MOST_PINS", most_pins)
    face.newton_step(K, gradient, face.Box(beta, -ends, ends, 0.0, 0 * ends))
    step = beta - start
    assert gradient == pytest.approx(wanted - K @ step, abs=1e-8) and abs(step.sum()) < 1e-8
    assert (np.abs(beta) <= ends).all() and np.count_nonzero(np.abs(beta) == 1e3) >= min(most_pins // 2, 50)
    assert step @ (wanted + gradient) / 2 > 5 * np.count_nonzero(step)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("size", "whole"), [(1, 1500), (300, 1500), (193, 0), (700, 0)])
def test_a_factor_by_panels_is_numpys(size, whole, dtype, monkeypatch, random):
    monkeypatch.setattr(cholesky, "_WHOLE", whole)
    monkeypatch.setattr(cholesky, "_TASK", 100)
    H, rows = rbf_kernel(random.normal(size=(size, 3))) + np.eye(size), random.normal(size=(40, size))
    L, expected, error = H.astype(dtype).T, np.linalg.cholesky(H), 300 * float(np.finfo(dtype).eps)
    assert cholesky.factor(L, lambda: False) and np.tril(L) == pytest.approx(expected, abs=error)
    assert cholesky.forward(L, rows.astype(dtype)).T == pytest.approx(np.linalg.solve(expected, rows.T), abs=error)
    assert cholesky.backward(L, rows[0]) == pytest.approx(np.linalg.solve(expected.T, rows[0]), abs=error)
    assert not cholesky.factor(H.astype(dtype).T, lambda: True)
    H[-1, -1] = 0
    assert not cholesky.factor(H.astype(dtype).T, lambda: False)


@pytest.mark.parametrize(("width", "C", "solver"), [(4, 100, "working_set"), (4, 1, "newton"), (2, 100, "newton")])
def test_a_stiff_huber_loss_goes_to_the_working_set(width, C, solver):
    model = model_for(losses.Huber(0.1), 600, width, C=C)
    found = model.solve()
    assert found.solver == solver
    assert found.objective == pytest.approx(model.solve(solver="interior_point").objective, rel=2e-6)


def narrow_regression(rows):
    """Nearly every row is a free support vector, and close to others."""
    random = np.random.default_rng(0)
    X = random.random((rows, 2))
    return ko.svr(X, 0.1 * random.normal(size=rows), kernel=kernels.Gaussian(gamma=rows / 2), C=30, epsilon=0.01)


def test_blocks_of_neighbors_converge_where_scattered_ones_crawl(monkeypatch):
    model = narrow_regression(4000)
    found = model.solve(solver="working_set", memory="30 MB")  # in 150 to 1,300 rounds, as rounding has it
    assert found.objective == pytest.approx(model.solve().objective, rel=2e-6)
    monkeypatch.setattr(working_set, "neighbors", working_set.violators)
    with pytest.raises(ko.NotCertified):
        model.solve(solver="working_set", memory="30 MB")


def test_one_block_of_all_the_rows_may_fill_the_budget_but_not_pass_it(monkeypatch):
    model, sizes, build = model_for(losses.Pinball(0.3), 4000, 30, C=1e3), [], blocks.Blocks._build
    expected = model.solve().objective
    monkeypatch.setattr(blocks.Blocks, "_build", lambda own, rows: sizes.append(len(rows)) or build(own, rows))
    monkeypatch.setattr(blocks, "newton_moves", lambda size, free: size)  # so that a Newton step comes due
    tracemalloc.start()
    found = model.solve(solver="working_set", memory="95 MB")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert max(sizes) == 4000 and peak < 95e6
    assert found.objective == pytest.approx(expected, rel=2e-6)


@pytest.mark.parametrize("loss", KINKED[:2], ids=repr)
@pytest.mark.parametrize("separable", [True, False])
def test_a_polynomial_gets_a_glance_of_pairwise_moves_before_steps_in_w(loss, separable, random):
    X = random.normal(size=(900, 7))
    y = X[:, 0] > 0 if separable else random.random(900) > 0.5
    X[:, 0] += np.where(y, 1, -1) * separable
    model = ko.Model(X, y, loss=loss, kernel=kernels.Polynomial(3), C=100)
    found = model.solve()
    assert found.trace[0].solver == "working_set" and (found.solver == "working_set") == separable
    assert found.objective == pytest.approx(model.solve(solver="interior_point").objective, rel=2e-6)
