"""Pairs of classes that are solved and judged without a model for each."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.metrics.pairwise import pairwise_kernels, rbf_kernel
from sklearn.model_selection import GridSearchCV

import kernelopt as ko
from kernelopt.certificate.pairs import gaps_if_clear, near_margins, relative_gaps, scores_of
from kernelopt.estimators import SVC
from kernelopt.objective import Risk
from kernelopt.pairs import Pairs


def classes_of(sizes, seed=0, width=4):
    random = np.random.default_rng(seed)
    y = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
    return 1.5 * random.normal(size=(len(sizes), width))[y] + random.normal(size=(len(y), width)), y


SIZES = {"tiny": [1, 2, 9, 5] * 8, "several groups": [120] * 15, "some large": [12, 450, 40, 7, 410]}


@pytest.mark.parametrize("sizes", SIZES.values(), ids=SIZES)
@pytest.mark.parametrize("options", [{"C": 3}, {"kernel": "linear"}, {"kernel": "poly", "coef0": 1}], ids=str)
def test_it_equals_scikit_learns_and_its_own_solutions(sizes, options):
    X, y = classes_of(sizes)
    weights, options = np.random.default_rng(1).uniform(0.5, 2, len(y)), options | {"gamma": 0.2}
    ours = SVC(tol=1e-10, decision_function_shape="ovo", **options).fit(X, y, weights)
    peer = svm.SVC(tol=1e-8, decision_function_shape="ovo", **options).fit(X, y, weights)
    scores = ours.decision_function(X[:40])
    assert_allclose(scores, peer.decision_function(X[:40]), atol=2e-3, rtol=2e-3)
    assert_allclose(ours.intercept_, peer.intercept_, atol=2e-3, rtol=2e-3)
    for index in range(0, len(ours.solutions_), 1 + len(ours.solutions_) // 20):
        solution = ours.solutions_[index]
        assert solution.certificate.relative_gap <= 1e-10
        assert_allclose(-solution.decision_function(X[:40]), scores[:, index], atol=1e-9)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_pickles_and_files_predict_the_same(kernel, convert, tmp_path):
    X, y = classes_of(SIZES["some large"])
    fitted = SVC(kernel=kernel).fit(X := convert(X), y)
    fitted.save(tmp_path / "model")
    for copy in (pickle.loads(pickle.dumps(fitted)), ko.load(tmp_path / "model")):
        assert_array_equal(copy.decision_function(X), fitted.decision_function(X))
        assert [one.objective for one in copy.solutions_] == [one.objective for one in fitted.solutions_[:]]


def test_a_pickle_holds_the_rows_once():
    X, y = classes_of([10] * 20, width=100)
    assert len(pickle.dumps(SVC().fit(X, y))) < 5 * X.nbytes


def test_changing_the_input_or_the_attributes_does_not_reach_a_solution():
    X, y = classes_of([40] * 3)
    fitted, expected = SVC().fit(X, y), SVC().fit(X, y).solutions_[-1].objective
    X[:], y[:], fitted.dual_coef_[:], fitted.intercept_[:] = 0, 0, 0, 0
    assert fitted.solutions_[-1].objective == expected


@pytest.mark.parametrize("options", [{"kernel": "linear"}, {"C": 1e9}, {"C": np.inf}, {"gamma": 1e-9}], ids=str)
def test_pairs_that_defeat_pairwise_moves_are_certified_apart(options):
    X, y = classes_of([30] * 4)
    X = X * [1e4, 1, 1, 1e-2] + 1e6 if "kernel" in options else X
    fitted = SVC(decision_function_shape="ovo", **options).fit(X, y)
    assert all(solution.certificate.certified for solution in fitted.solutions_)
    apart = np.column_stack([solution.decision_function(X) for solution in fitted.solutions_])
    assert_allclose(fitted.decision_function(X), -apart, atol=1e-6 * np.abs(apart).max())


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.sampled_from([0.0, 1e-6, 1e-3, 0.3]))
def test_the_joint_gap_is_primal_less_dual_at_the_best_intercept(seed, damage):
    random = np.random.default_rng(seed)
    sizes, C = random.integers(1, 12, 4), 10 ** random.uniform(-2, 2)
    X, y = random.normal(size=(sizes.sum(), 2)), np.repeat(np.arange(4), sizes)
    K, pairs = rbf_kernel(X), Pairs(sizes, *np.triu_indices(4, 1))
    alpha, expected = np.zeros(len(pairs.row)), []
    for own in map(slice, pairs.bounds, pairs.bounds[1:], strict=False):
        rows, sign = pairs.row[own], pairs.sign[own]
        assert len(set(y[rows])) == 2
        peer, block = svm.SVC(C=C, kernel="precomputed", tol=1e-7), K[np.ix_(rows, rows)]
        peer.fit(block, sign)
        alpha[own][peer.support_] = np.abs(peer.dual_coef_[0]) * (1 - damage)
        scores = block @ (sign * alpha[own])
        half = sign * alpha[own] @ scores / 2
        primal = half + C * np.maximum(0, 1 - sign * (scores + (sign - scores)[:, None])).sum(axis=1).min()
        expected.append(1 - (alpha[own].sum() - half) / primal)
    risk = Risk.of(ko.losses.Hinge(), pairs.sign, np.full(len(alpha), C), 0.0)
    assert_allclose(
        relative_gaps(scores_of(K, pairs, pairs.sign * alpha), np.ones(len(K)), pairs, risk, alpha)[0],
        expected,
        atol=1e-10,
    )
    alpha[0] = 1.01 * C
    assert relative_gaps(scores_of(K, pairs, pairs.sign * alpha), np.ones(len(K)), pairs, risk, alpha)[0][0] == np.inf


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize(("sizes", "apart"), [([500, 700, 30], 1), ([1400, 1300, 5], 2), ([2500, 2000, 9], 8)])
def test_the_gap_of_large_classes_holds_on_all_their_rows(kernel, sizes, apart):
    X, y = classes_of(sizes)
    X[np.arange(len(y)), y] += 2 * apart
    fitted = SVC(kernel=kernel, gamma=0.05, decision_function_shape="ovo").fit(X, y)
    assert fitted.solutions_.make.certified.all()
    scores, own = fitted.decision_function(X), y[fitted.support_]
    K = pairwise_kernels(fitted.support_vectors_, metric=kernel, filter_params=True, gamma=0.05)
    for pair, (i, j) in enumerate([(0, 1), (0, 2), (1, 2)]):
        beta = fitted.dual_coef_[j - 1] * (own == i) + fitted.dual_coef_[i] * (own == j)
        losses = np.maximum(0, 1 - np.append(scores[y == i, pair], -scores[y == j, pair]))
        primal, dual = beta @ K @ beta / 2 + losses.sum(), np.abs(beta).sum() - beta @ K @ beta / 2
        assert abs(beta.sum()) < 1e-10 and np.abs(beta).max() <= 1 and -1e-10 < 1 - dual / primal < 1e-6


def test_rows_that_were_left_out_must_stay_clear_of_their_margin():
    x, sign, alpha = np.array([-9, -1, 1, 1.01, 9]), np.array([-1.0, -1, 1, 1, 1]), np.array([0, 0.5, 0.5, 0, 0])
    near = near_margins(risk := Risk.of(ko.losses.Hinge(), sign, np.ones(5), 0.0), alpha, x)
    assert near.tolist() == [1, 2, 3]
    judged = x[near], np.ones(3), Pairs(np.array([1, 2]), *np.triu_indices(2, 1)), risk.take(near), alpha[near]
    assert gaps_if_clear(*judged, 0.0, 1.0)[0] < 1e-12
    assert gaps_if_clear(*judged, 0.1, 1.0)[0] == gaps_if_clear(*judged, 0.0, 1e15)[0] == np.inf


def test_a_pair_with_more_support_vectors_than_its_probe_showed_is_solved_apart():
    X, y = classes_of([2400, 2400, 5])
    X[np.arange(len(y)), y] += 16
    for k in (0, 1):  # the probe takes every 50th row
        X[np.flatnonzero(y == k)[1::10]] = np.random.default_rng(k).normal(size=(240, 4))
    fitted = SVC(gamma=0.05, decision_function_shape="ovo").fit(X, y)
    assert fitted.solutions_.make.certified.tolist() == [False, True, True]
    peer = svm.SVC(gamma=0.05, tol=1e-6, decision_function_shape="ovo").fit(X, y)
    assert_allclose(fitted.decision_function(X[:99]), peer.decision_function(X[:99]), atol=5e-3)


def test_overflow_is_refused_in_new_rows_and_ignored_in_rows_of_no_weight():
    X, y = classes_of([40] * 3)
    with pytest.raises(ko.InputError, match="overflow"):
        SVC(kernel="poly").fit(X, y).predict(1e110 * X)
    X[0] = 1e200
    fitted = SVC(kernel="linear").fit(X, y, np.arange(len(y)) > 0)
    assert_allclose(fitted.coef_, SVC(kernel="linear").fit(X[1:], y[1:]).coef_, atol=1e-4)


def test_a_users_function_may_change_after_the_fit():
    (X, y), options = classes_of([40] * 3), {"gamma": 1.0}
    fitted = SVC(kernel=lambda A, B: rbf_kernel(A, B, **options)).fit(X, y)
    options["gamma"] = 0.01
    assert_allclose([-solution.intercept for solution in fitted.solutions_], fitted.intercept_)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_one_row_scores_as_it_does_among_many(form):
    X, y = classes_of(SIZES["some large"])
    ours = SVC(decision_function_shape="ovo").fit(X := form(X), y)
    assert 1 <= ours._merged.most_rows < X.shape[0]
    together = ours.decision_function(X)
    for model in (ours, pickle.loads(pickle.dumps(ours))):
        assert_allclose(np.vstack([model.decision_function(X[[row]]) for row in range(9)]), together[:9], atol=1e-11)


def test_a_precomputed_kernel_is_read_once_for_all_the_pairs(tmp_path):
    X, y = classes_of(SIZES["some large"])
    K, new = rbf_kernel(X), rbf_kernel(X[:200] + 0.1, X)
    ours = SVC(kernel="precomputed", tol=1e-10, decision_function_shape="ovo").fit(K, y)
    expected = svm.SVC(kernel="precomputed", tol=1e-8, decision_function_shape="ovo").fit(K, y).decision_function(new)
    assert ours._merged
    ours.save(tmp_path / "model")
    for model in (ours, ko.load(tmp_path / "model")):
        assert_allclose(model.decision_function(new), expected, atol=1e-4)
        assert_allclose(model.decision_function(new[:1]), expected[:1], atol=1e-4)


def test_choosing_c_among_many_classes_scores_as_a_grid_search():
    (X, y), Cs = classes_of([30] * 8), [10, 0.3, 2]
    ours, search = (
        ko.estimators.SVCCV(Cs=Cs, cv=3).fit(X, y),
        GridSearchCV(svm.SVC(tol=1e-8), {"C": Cs}, cv=3).fit(X, y),
    )
    assert_allclose(ours.scores_.mean(axis=0), search.cv_results_["mean_test_score"], atol=0.005)
    assert ours.C_ == search.best_params_["C"]


def test_many_linear_pairs_on_a_large_vocabulary_stay_sparse(random):
    X, y = sparse.random_array((200, 50_000), density=4e-4, rng=random, format="csr"), np.arange(200) % 20
    X = sparse.csr_array((X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)), X.shape)
    options = {"kernel": "linear", "decision_function_shape": "ovo"}
    ours, theirs = SVC(**options).fit(X, y), svm.SVC(tol=1e-9, **options).fit(X, y)
    assert len(pickle.dumps(ours)) < 5e6
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-2)


@pytest.mark.parametrize("C", [1e9, np.inf])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_separable_classes_stay_together_under_a_huge_C(kernel, C):
    X, y = np.random.default_rng(0).normal(size=(150, 80)), np.arange(150) % 5
    ours = SVC(C=C, kernel=kernel, decision_function_shape="ovo").fit(X, y)
    peer = svm.SVC(C=1e9, kernel=kernel, decision_function_shape="ovo", tol=1e-9).fit(X, y)
    assert not ours.solutions_.made
    assert_allclose(ours.decision_function(X), peer.decision_function(X), atol=1e-4)
    assert all(solution.certificate.certified and not solution.slack.any() for solution in ours.solutions_)


@pytest.mark.parametrize("rows", [60, 1500])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_hard_margin_between_twins_of_different_classes_is_refused(kernel, rows):
    X, y = np.random.default_rng(0).normal(size=(rows, 3)), np.arange(rows) % 3
    X[1] = X[0]
    with pytest.raises(ko.NoSolution):
        SVC(C=np.inf, kernel=kernel).fit(X, y)
