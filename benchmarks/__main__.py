import argparse

from . import (
    data,
    estimators,
    machines,
    networks,
    programs,
    published,
    scale,
    scan,
    smooth,
    stress,
    text,
    untuned,
    width,
)

DEFAULT = [
    machines.svm,
    machines.variants,
    machines.svr,
    machines.linear,
    smooth.logistic,
    smooth.ridge,
    programs.cvxpy,
    machines.predict,
    untuned.untuned,
]
ON_REQUEST = [
    estimators.classes,
    estimators.grid,
    networks.networks,
    networks.millions,
    networks.constrained,
    scale.growth,
    scale.startup,
    scale.interrupt,
    stress.stalls,
    machines.sparse_rows,
    text.text,
    programs.algebra,
    published.published,
    stress.stress,
    width.width,
    scan.scan,
]
SUITES = {suite.__name__: suite for suite in DEFAULT + ON_REQUEST}

listing = "\n".join(f"{'*' if suite in DEFAULT else ' '} {name:13}{suite.__doc__}" for name, suite in SUITES.items())
parser = argparse.ArgumentParser(
    "python -m benchmarks",
    epilog=f"suites (* run by default):\n{listing}",
    formatter_class=argparse.RawTextHelpFormatter,
)
parser.add_argument("suites", nargs="*", metavar="suite")
parser.add_argument("--data", help="a folder of <name>.npz files; without it the sets are downloaded")
parser.add_argument("--seed", type=int, default=0, help="which data the untuned, text and scan suites draw")
arguments = parser.parse_args()
if unknown := set(arguments.suites) - SUITES.keys():
    parser.error(f"no such suite: {', '.join(unknown)}")
data.folder, data.seed = arguments.data, arguments.seed
for suite in [SUITES[name] for name in arguments.suites] or DEFAULT:
    suite()
