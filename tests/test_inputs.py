import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import kernelopt as ko
from kernelopt import kernels, losses
from tests.samples import LOSSES, classification, model_for, regression

X, Y = classification()
X = np.round(3 * X)
NAMES = ["age", "height", "dose"]
WORDS = np.where(Y > 0, "well", "ill")


def changed(array, position, value):
    array = np.array(array, dtype=object if value is None else None)
    array[position] = value
    return array


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    ("features", "labels"),
    [
        (X.tolist(), Y.tolist()),
        (X.astype(np.int8), (Y > 0).astype(np.uint8)),
        (X.astype(np.float32), Y > 0),
        (np.asfortranarray(X), Y[:, None]),
        (np.repeat(X, 2, axis=1)[:, ::2], WORDS),
        (read_only(X), WORDS.tolist()),
        (X.astype(object), WORDS.astype(object)),
        (pd.DataFrame(X, columns=NAMES), pd.Series(WORDS)),
        (pd.DataFrame(X).astype("Int64"), pd.DataFrame({"y": WORDS})),
        (X, pd.Categorical(WORDS, categories=["well", "unused", "ill"])),
        (X, pd.Series(Y > 0, dtype="boolean")),
        (pl.DataFrame(X, schema=NAMES), pl.Series(WORDS)),
        (pl.DataFrame(X.astype(int)), pl.Series(WORDS, dtype=pl.Categorical)),
    ],
)
def test_everyday_input_gives_the_clean_result(features, labels):
    clean, solution = ko.svm(X, Y).solve(), ko.svm(features, labels).solve()
    assert_array_equal(solution.decision_function(features), clean.decision_function(X))
    assert_array_equal(solution.predict(features) == np.ravel(np.asarray(labels)), clean.predict(X) == Y)


def test_boolean_features_are_zeros_and_ones():
    assert ko.svm(X > 0, Y).solve().objective == ko.svm(1.0 * (X > 0), Y).solve().objective


@pytest.mark.parametrize("frame", [lambda a: pd.DataFrame(a, columns=NAMES), lambda a: pl.DataFrame(a, schema=NAMES)])
def test_columns_are_matched_by_name(frame):
    solution = ko.svm(frame(X), Y, kernel=kernels.Gaussian().on(["dose", "age"])).solve()
    expected = ko.svm(X[:, [2, 0]], Y).solve().decision_function(X[:, [2, 0]])
    assert_allclose(solution.decision_function(frame(X)[NAMES[::-1]]), expected)
    assert_allclose(solution.decision_function(X), expected)
    with pytest.raises(ko.InputError, match=r"missing: \['dose'\], not seen in training: \['mg'\]"):
        solution.predict(pd.DataFrame(X, columns=["age", "height", "mg"]))
    with pytest.raises(ko.InputError, match="missing"):
        solution.predict(pd.DataFrame(X))


@pytest.mark.parametrize("container", [np.array, sparse.csr_array, pd.DataFrame])
def test_the_model_and_the_callers_arrays_are_independent(container):
    features, labels, weights, scales = container(X.copy()), Y.copy(), np.ones(40), np.ones(3)
    model = ko.svm(features, labels, kernel=kernels.Gaussian(sigma=scales), sample_weight=weights)
    before = model.solve()
    assert abs(features - container(X)).sum().sum() == 0
    features *= 0
    labels[:], weights[:], scales[:] = 1, 5, 9
    assert model.solve().objective == before.objective
    for array in (model.y, before.alpha, before.coef, model.X.data if container is sparse.csr_array else model.X):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 1
    with pytest.raises(AttributeError):
        model.C = 5


@pytest.mark.parametrize(
    ("features", "labels", "options", "message"),
    [
        (changed(X, (3, 1), np.nan), Y, {}, r"X\[3, 1\] is NaN. Drop or impute"),
        (sparse.csr_array(changed(X, (3, 1), np.inf)), Y, {}, r"X\[3, 1\] is inf"),
        (changed(X, (3, 1), None), Y, {}, "NaN"),
        (np.ma.masked_equal(X, 0), Y, {}, "masked"),
        (pd.DataFrame({"a": WORDS, "b": Y}), Y, {}, "Encode text"),
        (X + 1j, Y, {}, "complex"),
        ([[1, 2], [3]], [0, 1], {}, "same length"),
        (X[:, 0], Y, {}, r"shape \(40,\).*reshape"),
        (X[:0], Y[:0], {}, "no rows"),
        (X[:, :0], Y, {}, "at least one column"),
        (X, Y[1:], {}, r"40 rows but y has shape \(39,\)"),
        (X, changed(Y, 2, np.nan), {}, "missing labels"),
        (X, changed(WORDS, 2, None), {}, "missing labels"),
        (X, pd.Series(changed(WORDS, 2, None), dtype="string"), {}, "missing"),
        (X, [1, "a"] * 20, {}, "one type"),
        (X, np.ones(40), {}, r"only one class \(1.0\)"),
        (X, Y, {"sample_weight": Y > 0}, "only one class"),
        (X, np.arange(40) % 3, {}, r"3 classes \(0, 1, 2\).*ko.estimators"),
        (X, Y, {"C": 0}, "C=0 is not allowed. Give a number > 0"),
        (X, Y, {"C": -1}, "C=-1"),
        (X, Y, {"C": np.nan}, "C=nan"),
        (X, Y, {"C": "1"}, "C='1'"),
        (X, Y, {"C": 1e300}, "overflow"),
        (X, Y, {"lam": -0.1}, "lam=-0.1"),
        (X, Y, {"C": 1, "lam": 1}, "Both C=1 and lam=1.*Give one"),
        (X, Y, {"sample_weight": np.zeros(40)}, "every sample_weight is zero"),
        (X, Y, {"sample_weight": [1, 2]}, "sample_weight has shape"),
        (X, Y, {"kernel": "rbf"}, "kernel='rbf'.*ko.kernels.Gaussian"),
        (X, Y, {"kernel": kernels.Linear}, "kernel="),
        (X, Y, {"kernel": kernels.Gaussian(sigma=[1, 2])}, "2 per-feature scales but X has 3"),
        (X, Y, {"kernel": kernels.Linear().on([7])}, r"on\(\[7\]\) does not fit"),
        (X, Y, {"kernel": kernels.Explicit(lambda x: [1, x[0], x[1]])}, "n rows"),
        (X, Y, {"kernel": kernels.Precomputed()}, "square"),
        (X, Y, {"intercept": "no"}, "intercept='no'"),
        (X * 1e200, Y, {}, "overflow"),
        (X * 1e200, Y, {"kernel": kernels.Linear()}, "overflow"),
        (X * 100, Y, {"kernel": kernels.Linear().exp()}, "overflow"),
    ],
)
def test_bad_input_is_named_with_its_remedy(features, labels, options, message):
    with pytest.raises(ko.InputError, match=message):
        ko.svm(features, labels, **options).solve()


@pytest.mark.parametrize(
    "options",
    [
        {"tol": 0},
        {"tol": 2},
        {"max_iter": 0},
        {"time_limit": -1},
        {"memory": "lots"},
        {"memory": 100},
        {"warm_start": 1},
        {"solver": "newton"},
    ],
    ids=str,
)
def test_bad_solve_options_are_named(options):
    with pytest.raises(ko.InputError, match=f"{next(iter(options))}="):
        ko.svm(X, Y).solve(**options)


def test_bad_input_at_prediction():
    solution = ko.svm(X, Y).solve()
    with pytest.raises(ko.InputError, match=r"shape \(40, 2\), but 3 columns"):
        solution.predict(X[:, :2])
    with pytest.raises(ko.InputError, match="NaN"):
        solution.predict([[1, np.nan, 3]])
    with pytest.raises(ko.InputError, match="kernel_logistic"):
        solution.predict_proba(X)
    with pytest.raises(ko.InputError, match="no finite feature map"):
        solution.w  # noqa: B018
    with pytest.raises(ko.InputError, match="overflow"):
        ko.kernel_ridge(*regression(), kernel=kernels.Polynomial(3)).solve().predict(X * 1e200)
    assert solution.predict(X[:0]).shape == (0,)
    assert issubclass(ko.InputError, ValueError)


@pytest.mark.parametrize("index_type", [np.int32, np.int64])
@pytest.mark.parametrize(
    "kernel",
    [
        kernels.Linear(),
        kernels.Polynomial(2),
        kernels.Gaussian(),
        kernels.Laplacian(0.3),
        kernels.Matern(0.5),
        kernels.Gaussian(gamma=0.1).on(slice(9)) + kernels.Linear().normalized(),
    ],
    ids=repr,
)
@pytest.mark.parametrize("loss", [losses.Hinge(), losses.Logistic()], ids=repr)
def test_sparse_rows_give_the_dense_result(loss, kernel, index_type):
    rows = sparse.random_array((60, 30), density=0.15, rng=0, format="csr")
    rows.indices, rows.indptr = rows.indices.astype(index_type), rows.indptr.astype(index_type)
    y, full = np.arange(60) % 2, rows.toarray()
    thin, thick = (ko.Model(given, y, kernel=kernel, loss=loss).solve(tol=1e-11) for given in (rows, full))
    assert sparse.issparse(thin.points)
    for solution in (thin, thick):
        for given in (full, rows, sparse.coo_matrix(rows)):
            assert_allclose(solution.decision_function(given), thick.decision_function(full), atol=1e-4)


@pytest.mark.parametrize("kernel", [kernels.Linear(), kernels.Gaussian(), kernels.Laplacian(0.1)], ids=repr)
def test_sparse_rows_too_wide_to_be_made_dense(kernel):
    rows = sparse.random_array((3000, 2_000_000), density=5e-6, rng=0, format="csr")  # 48 GB if dense
    y = np.arange(3000) % 2
    assert (ko.svm(rows, y, kernel=kernel, C=100).solve().predict(rows) == y).mean() > 0.99


@pytest.mark.parametrize("loss", LOSSES[:3], ids=repr)
@pytest.mark.parametrize("kernel", [kernels.Gaussian() + 1, kernels.Polynomial(2)], ids=repr)
def test_models_and_solutions_pickle(kernel, loss):
    model = model_for(loss, kernel=kernel)
    for solution in (model.solve(), model.dual().solve()):
        scores = solution.decision_function(X)
        copy = pickle.loads(pickle.dumps(solution))
        assert_array_equal(copy.decision_function(X), scores)
        assert str(copy) == str(solution)
    assert pickle.loads(pickle.dumps(model)).solve().objective == model.solve().objective
    assert pickle.loads(pickle.dumps(ko.NotCertified("why", solution))).solution.objective == solution.objective


def test_a_solution_prints_its_summary():
    solution = ko.svm(X, Y).solve()
    text = " ".join(str(solution).split())
    assert f"objective {solution.objective:.10g} relative gap" in text
    free, bounded = np.sum((solution.alpha > 0) & (solution.alpha < 1)), np.sum(solution.alpha == 1)
    assert f"{free} free and {bounded} bounded, of 40 rows solver working_set" in text


@pytest.mark.parametrize(
    "index",
    [
        ["a", "b", "c", None],
        [0, 1, 2, np.nan],
        pd.Index([1, None, 2, 3], dtype="Int64"),
        pd.IntervalIndex.from_tuples([(0, 2), (1, 3), (2, 4), None]),
        pd.array(["a", "b", "c", None], "string"),
        pd.to_datetime(["2020", "2021", "2022", None]),
        pd.MultiIndex.from_product([[0, 1], ["a", np.nan]]),
    ],
)
def test_a_missing_row_label_is_in_order_with_itself(index):
    frame = pd.DataFrame({"x": [0, 1, 2, 3], "y": [0, 0, 1, 1]}, index)
    assert_array_equal(ko.svm(frame[["x"]], frame.y).y, [-1, -1, 1, 1])
    with pytest.raises(ko.InputError, match="another order"):
        ko.svm(frame[["x"]], frame.y[::-1])


def test_a_network_refuses_a_mask_in_another_order():
    frame = pd.DataFrame(X)
    with pytest.raises(ko.InputError, match="another order"):
        ko.rbf_network(frame, Y, centers=5).subject_to(ko.constraints.equal_means((frame[0] > 0)[::-1]))


def test_repeated_entries_of_a_boolean_matrix_count_once():
    rows = sparse.csr_array(([True] * 3, [0, 0, 1], [0, 2, 3]))
    assert_array_equal(ko.svm(rows, [0, 1]).X.toarray(), rows.toarray())


def test_an_empty_memory_map_has_no_predictions(tmp_path):
    rows = np.memmap(tmp_path / "rows", np.float64, "w+", shape=X.shape)
    assert ko.svm(X, Y).solve().predict(rows[:0]).shape == (0,)


def test_scales_labeled_in_another_order_than_the_columns_are_refused():
    rows, labels = ko.datasets.moons(30)
    sigma = (frame := pd.DataFrame(rows, columns=["a", "b"])).std()
    expected = ko.svm(rows, labels, kernel=ko.kernels.Gaussian(sigma.tolist())).solve().objective
    assert ko.svm(frame, labels, kernel=ko.kernels.Gaussian(sigma)).solve().objective == pytest.approx(expected)
    with pytest.raises(ko.InputError, match="another order"):
        ko.svm(frame, labels, kernel=ko.kernels.Gaussian(sigma[::-1]))


ODD_LABELS = [
    [7, 5, 6],
    [0.5, np.nan, 2.5],
    pd.date_range("2020", periods=3),
    pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)]),
]


@pytest.mark.parametrize("columns", ODD_LABELS)
def test_labels_that_are_not_text_are_matched_and_saved(columns, tmp_path):
    frame, kernel = pd.DataFrame(X, columns=columns), kernels.Gaussian(sigma=3)
    expected = ko.svm(X[:, [0, 2]], Y, kernel=kernel).solve(1e-10).decision_function(X[:, [0, 2]])
    kernel = kernel.on([*frame.columns[[0, 2]]] if frame.columns.nlevels == 1 else [0, 2])
    estimator = ko.estimators.SVC(kernel=kernel).fit(frame, Y)
    for fitted in ko.svm(frame, Y, kernel=kernel).solve(1e-10), estimator, estimator.solutions_[0]:
        if frame.columns.dtype.kind != "M":  # a file holds no dates
            fitted.save(tmp_path / "model")
            fitted = ko.load(tmp_path / "model")
        assert_allclose(fitted.decision_function(frame.iloc[:, ::-1]), expected, atol=1e-4)


@pytest.mark.parametrize("columns", ODD_LABELS)
@pytest.mark.parametrize("make", [ko.estimators.SVC, ko.estimators.RBFNetworkClassifier])
def test_an_estimator_refuses_scales_in_another_order(make, columns):
    frame = pd.DataFrame(X, columns=columns)
    estimator = make(kernel=kernels.Matern(1.5, frame.std()[::-1])).set_params(kernel__nu=2.5)
    with pytest.raises(ko.InputError, match="another order"):
        estimator.fit(frame, Y)
