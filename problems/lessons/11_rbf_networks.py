# %% [markdown]
# # From kernel machines to networks
#
# Kernel logistic regression is a two-layer network with one hidden unit k(xᵢ, ·) per row. With millions of rows, keep
# t centers instead. Under the penalty αᵀK_cc·α that is the same problem on a subspace, so its optimum comes down to
# the exact one as t grows.

# %%
import matplotlib.pyplot as plt
import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

import kernelopt as ko

(X, y), (X_new, y_new) = ko.datasets.moons(300, noise=0.25), ko.datasets.moons(5000, noise=0.25, random_state=1)
settings = {"kernel": ko.kernels.Gaussian(sigma=0.7), "C": 10}
exact = ko.kernel_logistic(X, y, **settings).solve()
assert ko.verify.expansion(exact).holds

widths = [2, 4, 8, 16, 32]
networks = [ko.rbf_network(X, y, centers=width, **settings) for width in widths]
solutions = [network.solve() for network in networks]
assert all(ko.verify.restriction(network, exact) for network in networks)
print(solutions[-1].exact_bound())

# %% [markdown]
# A feed-forward network of the same width also trains its first layer. That can make it more powerful, but its
# problem is not convex: each start ends somewhere else, and no certificate applies.

# %%
import warnings

with warnings.catch_warnings(action="ignore"):  # some starts do not converge
    trained = [
        [
            MLPClassifier(width, "tanh", solver="lbfgs", random_state=seed).fit(X, y).score(X_new, y_new)
            for seed in range(5)
        ]
        for width in widths
    ]

_, (left, middle, right) = plt.subplots(1, 3, figsize=(14, 4), layout="constrained")
ko.plot.boundary(solutions[2], ax=left)
middle.semilogx(widths, [solution.objective for solution in solutions], "o-", base=2, label="RBF network")
middle.axhline(exact.objective, color="gray", linestyle="--", label="exact model")
middle.set(xlabel="centers", ylabel="objective")
middle.legend()
right.semilogx(
    widths, [np.mean(solution.predict(X_new) == y_new) for solution in solutions], "o-", base=2, label="RBF network"
)
right.plot(np.repeat(widths, 5), np.ravel(trained), "x", label="trained first layer, 5 starts")
right.set(xlabel="hidden units", ylabel="test accuracy")
right.legend()
plt.show()

# %% [markdown]
# ## Trap: logistic regression on the activations is another model
#
# It penalizes ‖α‖², where the kernel machine penalizes αᵀKα.

# %%
activations = settings["kernel"](X)
ordinary = (
    LogisticRegression(alpha=1 / 10, solver="newton-cholesky", tol=1e-10)
    .fit(activations, y)
    .decision_function(activations)
)
ridge = ko.rbf_network(X, y, centers=X, penalty="ridge", **settings).solve(tol=1e-10)
differences = [np.abs(ordinary - solution.decision_function(X)).max() for solution in (exact, ridge)]
print("its scores differ from the kernel machine's by {:.2f}, and from penalty='ridge' by {:.0e}".format(*differences))
assert differences[0] > 0.5 > 1e-3 > differences[1]

# %% [markdown]
# ## Exercise
#
# How few centers bring the network provably within 1% of the exact model?

# %%
centers = 10
print(ko.rbf_network(X, y, centers=centers, **settings).solve().exact_bound())
