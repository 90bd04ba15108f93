"""A page with controls for a kernel machine. Run: marimo run problems/explorer.py"""

import marimo

app = marimo.App(width="full", app_title="kernelopt explorer")


@app.cell
def _():
    import marimo as mo
    from matplotlib.figure import Figure

    import kernelopt as ko

    return Figure, ko, mo


@app.cell
def _(mo):
    data = mo.ui.dropdown(["moons", "circles", "overlapping", "xor"], "moons", label="data")
    noise = mo.ui.slider(0.05, 1, 0.05, 0.2, label="noise", show_value=True)
    loss = mo.ui.dropdown(["Hinge", "SquaredHinge", "Logistic"], "Hinge", label="loss")
    kernel = mo.ui.dropdown(["Gaussian", "Laplacian", "linear", "quadratic", "cubic"], "Gaussian", label="kernel")
    C = mo.ui.slider(steps=[0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 1000], value=3, label="C", show_value=True)
    sigma = mo.ui.slider(steps=[0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 1, 2, 5], value=0.7, label="σ", show_value=True)
    mo.hstack([data, noise, loss, kernel, C, sigma], justify="start", gap=2, wrap=True)
    return C, data, kernel, loss, noise, sigma


@app.cell
def _(C, data, kernel, ko, loss, noise, sigma):
    kernels = {
        "Gaussian": ko.kernels.Gaussian(sigma.value),
        "Laplacian": ko.kernels.Laplacian(1 / sigma.value),
        "linear": ko.kernels.Linear(),
        "quadratic": ko.kernels.Polynomial(2),
        "cubic": ko.kernels.Polynomial(3),
    }
    X, y = getattr(ko.datasets, data.value)(100, noise.value)
    model = ko.Model(X, y, kernel=kernels[kernel.value], loss=getattr(ko.losses, loss.value)(), C=C.value)
    solution = model.solve()
    return model, solution


@app.cell
def _(Figure, ko, solution):
    figure = Figure(figsize=(12, 4), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=[3, 2])
    ko.plot.boundary(solution, ax=left)
    ko.plot.multipliers(solution, ax=right)
    figure  # noqa: B018  (a cell shows its last expression)
    return


@app.cell
def _(mo, model, solution):
    programs = {"dual": model.dual(), "representer": model.representer(), "derivation": model.derivation()}
    tabs = mo.ui.tabs({name: mo.md(f"$$\n{program.latex()}\n$$") for name, program in programs.items()})
    mo.hstack([tabs, mo.Html(solution._repr_html_())], widths=[3, 2], align="start")
    return


if __name__ == "__main__":
    app.run()
