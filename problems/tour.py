"""One model, three programs and the fast engine, on real data. Run: python -m problems.tour"""

import time

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

import kernelopt as ko


def breast_cancer():
    """The ten mean measurements of each tumor, standardized, with 400 rows to train on."""
    data = load_breast_cancer()
    X, X_new, y, y_new = train_test_split(
        data.data[:, :10], data.target_names[data.target], train_size=400, random_state=0
    )
    scaler = StandardScaler().fit(X)
    return scaler.transform(X), y, scaler.transform(X_new), y_new


def compare(name, model, X_new, y_new):
    """A line of the table for each route, measured against the first."""
    routes = {"primal": model.primal(), "representer": model.representer(), "dual": model.dual(), "engine": model}
    first = None
    for route, program in routes.items():
        started = time.perf_counter()
        solution = program.solve(tol=1e-8)
        seconds, scores = time.perf_counter() - started, solution.decision_function(X_new)
        first = scores if first is None else first
        yield (
            f"{name:9}{route:13}{solution.solver:21}{solution.objective:13.8f}{solution.certificate.relative_gap:9.0e}"
            f"{np.abs(scores - first).max():13.0e}{np.mean(solution.predict(X_new) == y_new):10.1%}{seconds:9.3f}"
        )


def main():
    X, y, X_new, y_new = breast_cancer()
    kernel = ko.kernels.Polynomial(degree=2, gamma=0.1)
    models = {"hinge": ko.svm(X, y, kernel=kernel, C=1), "logistic": ko.kernel_logistic(X, y, kernel=kernel, C=1)}
    for name, model in models.items():
        for title, form in (("primal", model.primal()), ("representer", model.representer()), ("dual", model.dual())):
            print(f"── {name} loss, {title} ──\n{form}\n")

    print(
        f"{'loss':9}{'route':13}{'solver':21}{'objective':>13}{'gap':>9}"
        f"{'new scores Δ':>13}{'accuracy':>10}{'seconds':>9}"
    )
    for name, model in models.items():
        for line in compare(name, model, X_new, y_new):
            print(line, flush=True)

    print(f"\n{models['hinge'].solve()}\n")
    print("With 40 rows and 66 features, w has room to leave the span of the data.")
    print(ko.verify.representer_theorem(ko.svm(X[:40], y[:40], kernel=kernel)))


if __name__ == "__main__":
    main()
