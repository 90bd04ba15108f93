"""The targets' comparisons again, on rows, class splits and samples that are drawn anew for each --seed."""

import numpy as np

import kernelopt as ko

from . import data, machines, programs, smooth
from .harness import Table

WIDTHS = ((2, 2), (3, 15), (15, 70), (70, 400), (1_000, 1_000))
WIDE, MOST_IF_WIDE = 200, 8_000  # features, and rows


def between(random, least, most):
    return round(np.exp(random.uniform(np.log(least), np.log(most))))


def drawn(random, name, least, most):
    """Random rows of a public set, with its classes dealt at random to two sides."""

    def split(number):
        side = random.permutation(number.max() + 1) % 2
        side[np.argsort(-np.bincount(number))[:2]] = 0, 1  # so that neither side is nearly empty
        return side[number]

    count, width = data.raw(name)["X"].shape
    rows = between(random, least, min(most, count, MOST_IF_WIDE if width > WIDE else most))
    return data.case(name, random.permutation(count)[:rows], split)._replace(name=f"{name}, {rows:,}")


def cases(random, least, most):
    yield from (drawn(random, name, least, most) for name in data.SIX)
    for width in (between(random, *ends) for ends in WIDTHS):
        rows = between(random, least, min(most, MOST_IF_WIDE) if width > WIDE else most)
        yield data.generated(rows, width, random.integers(2**32))


def untuned():
    """The same comparisons on data that --seed draws."""
    random = np.random.default_rng(data.seed)
    large = [*cases(random, 2_000, 20_000)]
    table = Table(f"Gaussian SVM, other data (seed {data.seed})")
    for name in ("sonar", "pima", "vehicle"):
        machines.compare(table, data.case(name), rounds=5, calls=10)
    for case in large:
        machines.compare(table, case)
    table.summarize()

    table = Table("SVM, other data and settings")
    for case, turn in zip(large, random.permutation(len(large)) % len(machines.VARIANTS), strict=True):
        short = case._replace(name=case.name.removeprefix("generated "))
        machines.compare_variant(table, short, *machines.VARIANTS[turn])
    table.summarize()

    table = Table("SVR, the linear SVM and CVXPY by hand, other data")
    diamonds, adult = drawn(random, "diamonds", 5_000, 20_000), drawn(random, "adult", 20_000, 30_000)
    machines.compare(table, diamonds._replace(C=1), label=f"SVR, {diamonds.name}", regression=True)
    machines.compare(table, adult, "linear", f"linear, {adult.name}", rounds=2)
    programs.compare(table, drawn(random, "satellite", 2_000, 2_000), lambda model: model, "solve()")
    for name, least, most in (("letter", 200, 300), ("satellite", 300, 1_000)):
        programs.compare(table, drawn(random, name, least, most), ko.Model.dual, "dual()")

    dense = [*cases(random, 1_000, 10_000)]
    for title, compare, chosen in (
        ("Kernel logistic regression", smooth.compare_logistic, dense),
        ("Kernel ridge regression", smooth.compare_ridge, dense),
        ("decision_function", machines.compare_predictions, large),
        ("Small calls", machines.compare_small, [drawn(random, name, 200, 200) for name in ("satellite", "adult")]),
    ):
        table = Table(f"{title}, other data")
        for case in chosen:
            compare(table, case)
        table.summarize()
