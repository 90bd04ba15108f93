"""Saved solutions and estimators."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import KFold

import kernelopt as ko
from kernelopt import estimators, kernels
from tests.samples import LOSSES, Cauchy, classification, model_for, regression
from tests.test_estimators import ALL, blobs

X, y = classification()
UNSEEN = regression(10, seed=7)[0]
GAUSSIAN, LINEAR = kernels.Gaussian(), kernels.Linear()
BUILT_IN = [
    LINEAR,
    kernels.Polynomial(3),
    kernels.Gaussian(sigma=[1, 2, 3]),
    kernels.Gaussian(gamma=1e-8),
    kernels.Laplacian() * kernels.Matern() + kernels.Constant(2),
    (GAUSSIAN.on([0, 1]) + 1).exp().normalized().declared_valid(),
    GAUSSIAN.on(slice(1, None)) ** 2,
    kernels.Bilinear(np.eye(3)) + GAUSSIAN.taylor(2) + GAUSSIAN.fourier(7),
    kernels.Sigmoid().clipped(X),
]


@pytest.fixture
def reload(tmp_path):
    def through_a_file(thing, **options):
        thing.save(tmp_path / "model.ko")
        assert [file.name for file in tmp_path.iterdir()] == ["model.ko"]
        return ko.load(tmp_path / "model.ko", **options)

    return through_a_file


@pytest.mark.parametrize("kernel", BUILT_IN, ids=repr)
def test_every_built_in_kernel_comes_back_bit_for_bit(kernel, reload):
    solution = ko.svm(X, y, kernel=kernel).solve()
    for copy in (reload(reload(solution)), pickle.loads(pickle.dumps(solution))):
        assert_array_equal(copy.decision_function(UNSEEN), solution.decision_function(UNSEEN))
        assert (str(copy.certificate), copy.intercept, str(copy.kernel)) == (
            str(solution.certificate),
            solution.intercept,
            str(solution.kernel),
        )


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
def test_every_loss(loss, reload):
    solution = model_for(loss, lam=0.1).solve()
    assert_array_equal(reload(solution).predict(UNSEEN), solution.predict(UNSEEN))
    assert_array_equal(reload(solution).error_bound(UNSEEN), solution.error_bound(UNSEEN))


def test_every_kind_of_input_and_route(reload):
    K, frame = GAUSSIAN(X), pd.DataFrame(X, columns=[*"abc"])
    for solution, rows in [
        (ko.svm(sparse.csr_array(X), y).solve(), UNSEEN),
        (ko.svm(K, y, kernel=kernels.Precomputed()).solve(), K[:5]),
        (ko.svm(K, y, kernel=kernels.Precomputed() + 1).solve(), K[:5]),
        (ko.kernel_logistic(frame, pd.Series(np.where(y > 0, "yes", "no"))).solve(), frame[[*"cab"]]),
        (ko.svm(X + 1e6, y, kernel=kernels.Polynomial(3)).solve(), UNSEEN + 1e6),
        (ko.rbf_network(X, y, centers=5).solve(solver="streaming"), UNSEEN),
        (ko.svm(X, y).subject_to(ko.constraints.value_at(UNSEEN, lower=0)).dual().solve(), UNSEEN),
    ]:
        assert_array_equal(reload(solution).decision_function(rows), solution.decision_function(rows))
        assert_array_equal(reload(solution).predict(rows), solution.predict(rows))


def test_a_file_holds_the_support_vectors_and_no_other_rows(reload, tmp_path):
    solution = ko.svm(X, y, C=100).solve()
    loaded, stored = reload(solution), (tmp_path / "model.ko").read_bytes()
    assert_array_equal(np.flatnonzero([row.tobytes() in stored for row in X]), solution.support)
    assert_allclose(
        loaded.kernel(UNSEEN, loaded.points) @ loaded.coef + loaded.intercept, solution.decision_function(UNSEEN)
    )
    with pytest.raises(ko.InputError, match="without its training rows"):
        _ = loaded.alpha


def test_a_users_code_is_passed_again_and_checked(reload):
    def build(power):
        return (GAUSSIAN.after(lambda rows: rows**power) + Cauchy()).weighted(lambda rows: 1 + rows[:, 0] ** 2)

    solution = ko.svm(X, y, kernel=build(2)).solve()
    assert_array_equal(reload(solution, kernel=build(2)).decision_function(UNSEEN), solution.decision_function(UNSEEN))
    with pytest.raises(ko.InputError, match=r"Cauchy.*kernel="):
        reload(solution)
    with pytest.raises(ko.InputError, match="other scores"):
        reload(solution, kernel=build(3))
    overlap = kernels.Custom(lambda a, b: len(a & b))
    sets = ko.svm([{1, 2}, {1}, {"x"}, {"x", (3, 4)}], [0, 0, 1, 1], kernel=overlap).solve()
    assert reload(sets, kernel=overlap).predict([{1}, {"x"}]).tolist() == [0, 1]


@pytest.mark.parametrize(
    "estimator", [*ALL, estimators.SVCCV(Cs=2, cv=KFold(2), class_weight={"a": 2})], ids=lambda one: type(one).__name__
)
def test_estimators(estimator, reload):
    rows, labels, _ = blobs(3)
    frame = pd.DataFrame(rows, columns=[*"uvw"])
    fitted = clone(estimator).fit(frame, labels if hasattr(estimator, "class_weight") else rows[:, 0])
    loaded = reload(fitted)
    assert type(loaded) is type(fitted)
    assert vars(loaded).keys() == vars(fitted).keys()
    assert_array_equal(loaded.predict(frame), fitted.predict(frame))
    assert [one.objective for one in loaded.solutions_] == [one.objective for one in fitted.solutions_]


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    solution, path = ko.svm(X, y).solve(), tmp_path / "model.ko"
    path.write_text("old")
    monkeypatch.setattr(np, "savez", lambda file, **arrays: file.write(b"half") / 0)
    with pytest.raises(ZeroDivisionError):
        solution.save(path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("model.ko", "old")]


def test_truncated_damaged_foreign_and_newer_files(tmp_path):
    ko.svm(X, y).solve().save(path := tmp_path / "model.ko")
    whole = path.read_bytes()
    middle = len(whole) // 2
    for content in (b"", whole[:middle], whole[:middle] + bytes(60) + whole[middle + 60 :], pickle.dumps(X)):
        path.write_bytes(content)
        with pytest.raises(ko.InputError, match="truncated, damaged or not a kernelopt file"):
            ko.load(path)
    np.savez(other := tmp_path / "other.npz", X=X)
    with pytest.raises(ko.InputError, match="not a kernelopt file"):
        ko.load(other)
    np.savez(other, header=np.frombuffer(json.dumps({"format": "kernelopt", "version": 99}).encode(), np.uint8))
    with pytest.raises(ko.InputError, match=r"version 99.*Upgrade"):
        ko.load(other)


SAVED = Path(__file__).parent / "saved"
SCORES = {
    f"{folder}/{name}": expected
    for folder in ("version_1", "since_0_2_8")
    for name, expected in json.loads((SAVED / folder / "scores.json").read_text()).items()
}


@pytest.mark.parametrize("name", SCORES)
def test_files_of_format_version_1_still_open(name):
    """Never regenerate these files: they stand for what users have saved."""
    expected, loaded = SCORES[name], ko.load(SAVED / f"{name}.ko")
    scores = getattr(loaded, "decision_function", loaded.predict)(np.array(expected["rows"]))
    assert_allclose(scores, expected["scores"], rtol=1e-7, atol=1e-9)
    assert all(solution.certificate.certified for solution in getattr(loaded, "solutions_", [loaded]))


@pytest.mark.parametrize("targets", [1, 2])
def test_a_file_holds_no_row_of_weight_zero(targets, tmp_path):
    weights = np.arange(len(X)) % 2
    estimators.KernelRidge(kernel="rbf").fit(X, X[:, :targets], weights).save(tmp_path / "ridge.ko")
    assert [row.tobytes() in (tmp_path / "ridge.ko").read_bytes() for row in X] == [*weights]


@pytest.mark.parametrize(
    "estimator",
    [
        estimators.SVC(random_state=np.random.RandomState(0)),
        estimators.SVCCV(Cs=range(1, 3), cv=2),
        estimators.KernelRidge(alpha=pd.Series([0.5])),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_parameters_that_fit_takes_can_be_saved(estimator, tmp_path):
    estimator.fit(X, y).save(tmp_path / "estimator.ko")
    refitted = clone(ko.load(tmp_path / "estimator.ko")).fit(X, y)
    assert_array_equal(refitted.predict(UNSEEN), estimator.predict(UNSEEN))


def test_overwriting_keeps_permissions_that_the_umask_would_drop(tmp_path):
    (path := tmp_path / "shared.ko").touch()
    path.chmod(0o666)
    ko.svm(X, y).solve().save(path)
    assert path.stat().st_mode & 0o777 == 0o666


def test_a_precomputed_solution_has_a_coefficient_for_each_column(tmp_path):
    X, y = ko.datasets.moons(60)
    K = kernels.Gaussian(1)(X)
    (solution := ko.svm(K, y, kernel=kernels.Precomputed()).solve()).save(tmp_path / "model")
    pair = ko.estimators.SVC(kernel="precomputed").fit(K, np.arange(60) % 3).solutions_[1]
    for one in solution, (loaded := ko.load(tmp_path / "model")), pair:
        np.testing.assert_allclose(K @ one.coef + one.intercept, one.decision_function(K), atol=1e-9)
        assert ko.verify.expansion(one, K, coef=one.coef).holds
    np.testing.assert_array_equal(solution.network().centers[0], K[solution.support[0]])
    for name in "points", "constraints":
        with pytest.raises(ko.InputError, match="without its training rows"):
            getattr(loaded, name)
        assert not hasattr(loaded, name)


def test_constraints_and_forms_pickle():
    X, y = ko.datasets.moons(40)
    model, make = ko.svm(X, y, kernel=kernels.Polynomial(2)), ko.constraints
    sides = make.value_at(X[:1], 2), make.linear([1, 1], X[1:3], 1), make.equal_means(y > 0, 1), make.monotone(X, 0, 1)
    expected = model.subject_to(*sides).solve().objective
    model = model.subject_to(*pickle.loads(pickle.dumps(sides)))
    assert str(pickle.loads(pickle.dumps(model.derivation()))) == str(model.derivation())
    for form in model.primal(), model.representer(), model.dual():
        form.solve()
        assert pickle.loads(pickle.dumps(form)).solve().objective == pytest.approx(expected, 2e-6)
    with pytest.raises(TypeError, match="add them"):
        pickle.dumps(form.subject_to(form.variables["alpha"] <= 0.5))


def test_a_pickle_outlives_a_change_in_how_targets_are_centered(monkeypatch):
    model = ko.svr(*ko.datasets.wave())
    pickled, expected = pickle.dumps(model.path(C=[1])[0]), model.path(C=[1])[0].table()["residual"]
    monkeypatch.setattr("kernelopt.objective.quantile", lambda *_: 5.0)
    np.testing.assert_allclose(pickle.loads(pickled).table()["residual"], expected, atol=1e-12)
