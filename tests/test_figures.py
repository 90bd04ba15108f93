"""Figures, and the lessons and examples that draw them."""

import io
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import kernelopt as ko

PROBLEMS = Path(__file__).parent.parent / "problems"
SCRIPTS = [
    *sorted(PROBLEMS.glob("lessons/*.py")),
    *(PROBLEMS / f"{name}.py" for name in ("fair_classifier", "dose_response", "pinned_values")),
]
X, y = ko.datasets.moons(50)


@pytest.fixture(autouse=True)
def offscreen(monkeypatch):
    plt.switch_backend("agg")
    monkeypatch.setattr(plt, "show", lambda: plt.gcf().canvas.draw())
    yield
    plt.close("all")


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_each_script_runs_and_draws(script):
    """The lessons assert their own claims."""
    runpy.run_path(str(script))
    assert plt.get_fignums()


def test_the_index_names_real_lessons_and_checks():
    index = (PROBLEMS / "lessons" / "README.md").read_text(encoding="utf-8")
    assert all(f"({lesson.name})" in index for lesson in PROBLEMS.glob("lessons/*.py"))
    assert all(f"`{name}`" in index for name in set(ko.verify.__all__) - {"all", "Report", "Reports"})


def marked(ax, label):
    return next(np.asarray(artist.get_offsets()) for artist in ax.collections if artist.get_label() == label)


def test_the_boundary_marks_the_right_rows():
    solution, ax = ko.svm(X, y, sample_weight=np.arange(50) % 3).solve(), plt.subplots()[1]
    assert ko.plot.boundary(solution, ax=ax) is ax
    assert_allclose(marked(ax, "free support"), X[solution.free])
    assert_allclose(marked(ax, "bounded support"), X[solution.bounded])
    assert_allclose(solution.decision_function(ax.collections[1].get_paths()[0].vertices), 0, atol=1e-2)
    streamed = ko.rbf_network(X, y, centers=4).solve(solver="streaming")
    assert_allclose(marked(ko.plot.boundary(streamed, X, y), "centers"), streamed.points)


def test_the_hulls_nearest_points():
    ax = ko.plot.hulls([[0, 1], [0, -1], [-1, 0], [2, 0.5], [3, 1]], [0, 0, 0, 1, 1])
    assert_allclose(ax.lines[0].get_xydata(), [[0, 0.5], [2, 0.5]], atol=1e-5)


def test_a_users_text_is_not_read_as_a_formula():
    frame = pd.DataFrame(X, columns=[r"$\oops$", "_$x^$"])
    model = ko.svm(frame, np.where(y > 0, r"$\bad$", "_b"))
    found = model.cross_validate(C=[1, 10], kernels=[ko.kernels.Gaussian().on([name]) for name in frame], cv=2)
    for ax in (
        ko.plot.cross_validation(found),
        ko.plot.cross_validation(model.cross_validate(C=[1, 10])),
        ko.plot.boundary(model.solve()),
    ):
        ax.figure.savefig(io.BytesIO())  # raises on a bad formula
    assert ax.get_xlabel() == r"$\oops$"
    assert [text.get_text() for text in ax.get_legend().get_texts()][:2] == [r"class $\bad$", "class _b"]


def test_the_wrong_number_of_features_is_named():
    with pytest.raises(ko.InputError, match="needs 2"):
        ko.plot.boundary(ko.svm(*ko.datasets.line()).solve())


def test_no_boundary_is_drawn_through_rounding_noise():
    ax = ko.plot.boundary(ko.svm(*ko.datasets.xor(), kernel=ko.kernels.Linear()).primal().solve())
    assert [part.filled for part in ax.collections if hasattr(part, "filled")] == [True]


def test_unknown_labels_are_not_drawn_as_a_class():
    with pytest.raises(ko.InputError, match="not a class"):
        ko.plot.boundary(ko.svm(X, np.where(y > 0, "yes", "no")).solve(), X, y)


def test_an_infinite_c_has_a_place_on_the_axis():
    result = ko.svm(X, y).cross_validate(C=[0.01, 0.1, np.inf])
    ax = ko.plot.cross_validation(result)
    (curve, best), (_, end) = ax.lines, ax.get_xlim()
    assert result.best == np.inf and best.get_xdata()[0] == curve.get_xdata()[-1] < end
    assert ax.get_xticklabels()[-1].get_text() == "∞"


def test_a_wide_tube_is_drawn_with_its_walls():
    assert ko.plot.loss(ko.losses.EpsilonInsensitive(2e4)).lines[0].get_ydata().max() == pytest.approx(2e4)


def test_the_lift_names_a_frames_columns():
    ax = ko.plot.lift(ko.svm(pd.DataFrame(X, columns=["age", "dose"]), y, kernel=ko.kernels.Linear()))
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("age", "dose")


def test_an_unfinished_solve_shows_the_range_of_the_optimum():
    model = ko.kernel_logistic(X, y, C=10)
    (band,) = ko.plot.convergence(model.solve(solver="gradient_descent", max_iter=20)).patches
    assert band.get_y() < model.solve().objective < band.get_y() + 0.99 * band.get_height()
