"""Arrays are freed when their last user goes. The garbage collector counts objects, not bytes, so it may come late."""

import gc
import pickle
import tracemalloc

import numpy as np
import pytest

import kernelopt as ko

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(30_000, 8))
TARGET = X[:, 0] * X[:, 1] + X[:, 2] + 0.1 * RANDOM.normal(size=len(X))
SOME, LABELS = X[:2_000], TARGET[:2_000] > 0

WORK = {
    "ridge": lambda: ko.kernel_ridge(SOME, TARGET[:2_000]).solve(),
    "logistic": lambda: ko.kernel_logistic(SOME, LABELS).solve(),
    "coefficients": lambda: ko.svm(SOME, LABELS).solve().coef,
    "line searches": lambda: ko.Model(X, TARGET, kernel=ko.kernels.Linear(), loss=ko.losses.Huber(0.1)).solve(),
    "path": lambda: ko.kernel_logistic(SOME, LABELS).path(C=[1, 3, 10]),
    "grid": lambda: ko.svm(SOME, LABELS).cross_validate(C=[1, 3], cv=2),
    "classes": lambda: ko.estimators.KernelLogisticRegression().fit(SOME, np.digitize(SOME[:, 0], [-0.5, 0.5])),
    "constraint": lambda: ko.svm(SOME, LABELS).subject_to(ko.constraints.equal_means(SOME[:, 2] > 0)).solve(),
}


def test_an_error_that_is_kept_holds_no_kernel_values():
    model = ko.kernel_ridge(X[:300, :2], TARGET[:300], C=1e18)
    for _ in range(2):
        tracemalloc.start()
        with pytest.raises(ko.NotCertified) as kept:
            model.solve()
        held = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
    assert kept.value.solution and held < 8 * 300**2 / 2


@pytest.mark.parametrize("name", WORK)
def test_nothing_large_waits_for_the_garbage_collector(name):
    WORK[name]()  # imports and compiles
    gc.collect()
    gc.disable()
    tracemalloc.start()
    try:
        WORK[name]()
        before = tracemalloc.get_traced_memory()[0]
        gc.collect()
        waiting = before - tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
        gc.enable()
    assert waiting < SOME.nbytes


def held_by(make):
    make()
    tracemalloc.start()
    made = make()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return made, held


@pytest.mark.parametrize(
    ("name", "rows"), [("SVC", 600), ("SVC", 4_100), ("KernelLogisticRegression", 600), ("RBFNetworkClassifier", 600)]
)
def test_ten_classes_do_not_hold_ten_copies_of_the_rows(name, rows, tmp_path):
    wide, labels = np.random.default_rng(1).normal(size=(rows, 250)), np.arange(rows) % 10
    fitted, held = held_by(lambda: getattr(ko.estimators, name)().fit(wide, labels))
    assert held < 5 * wide.nbytes
    fitted.save(tmp_path / "model")
    assert len(pickle.dumps(fitted)) < 5 * wide.nbytes
    loaded, held = held_by(lambda: ko.load(tmp_path / "model"))
    assert held < 5 * wide.nbytes
    assert np.array_equal(
        loaded.solutions_[3].decision_function(wide[:5]), fitted.solutions_[3].decision_function(wide[:5])
    )
