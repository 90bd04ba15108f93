"""Everything that a reader is told to run."""

import re
import runpy
from pathlib import Path

import matplotlib
import pytest

matplotlib.use("agg")
ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_the_code_on_each_page_runs_and_prints_what_the_page_shows(page, capsys):
    names = {"__name__": "__main__"}
    for code, shown in re.findall(
        r"```python\n(.*?)```\n(?:\n```text\n(.*?)```)?", page.read_text(encoding="utf-8"), re.DOTALL
    ):
        exec(code, names)
        printed = capsys.readouterr().out
        assert all(line.rstrip() in printed for line in shown.splitlines()), printed


@pytest.mark.filterwarnings("ignore:.*found in sys.modules", "ignore:Solution may be inaccurate")
def test_the_hand_written_programs_print_the_same_optima(capsys):
    optima = {}
    for name in ("svm_primal", "svm_dual", "kernel_logistic", "representer"):
        runpy.run_module(f"problems.{name}", run_name="__main__")
        optima[name] = re.findall(r"(?:optimum|primal|dual) (\d+\.\d{4})", capsys.readouterr().out)
    hinge, logistic = optima["representer"]
    assert optima["svm_primal"] == optima["svm_dual"] == [hinge]
    assert optima["kernel_logistic"] == [logistic, logistic]


def test_the_tour_shows_four_routes_agreeing(capsys):
    runpy.run_module("problems.tour", run_name="__main__")
    printed = capsys.readouterr().out
    for loss in ("hinge", "logistic"):
        values = [float(value) for value in re.findall(rf"^{loss} .*? (\d+\.\d{{8}})", printed, re.MULTILINE)]
        assert values == pytest.approx([values[0]] * 4, rel=2e-8)
    assert printed.endswith("Holds.\n")
