# %% [markdown]
# # Feature maps
#
# No threshold separates the middle of a line from its ends. In the coordinates (x, x²) a straight line does, and in
# (x₁², x₁x₂, x₂²) a plane separates two rings.

# %%
import matplotlib.pyplot as plt
import numpy as np

import kernelopt as ko

X, y = ko.datasets.line()
print(ko.verify.separability(ko.svm(X, y, kernel=ko.kernels.Linear())))
lifted = ko.svm(X, y, kernel=ko.kernels.Polynomial(2), C=np.inf)
print(ko.verify.separability(lifted))

figure = plt.figure(figsize=(10, 4.5), layout="constrained")
ko.plot.lift(lifted, ax=figure.add_subplot(121))
rings = ko.svm(*ko.datasets.circles(), kernel=ko.kernels.Polynomial(2, coef0=0), C=np.inf)
ko.plot.lift(rings, ax=figure.add_subplot(122, projection="3d")).view_init(5, -82)
plt.show()

# %% [markdown]
# ## Trap: "y·f ≥ 0" is not separation
#
# f = 0 meets it on any data. Separable means y·f > 0 on every row.
#
# ## Trap: a constant feature is not an intercept
#
# Absorbing b into φ makes it part of w, so it is penalized and the problem changes. And a column of ones does nothing
# for a Gaussian kernel, which sees only differences; `kernel + 1` is what adds a constant feature.

# %%
far = ko.svm(*ko.datasets.overlapping(40, noise=0.4), kernel=ko.kernels.Linear())
report = ko.verify.absorbed_bias(ko.svm(far.X + 3, far.y, kernel=far.kernel))
print(report)
assert report.figures["absorbed"] > 2 * report.figures["free intercept"]

gaussian = ko.kernels.Gaussian(sigma=1)
assert np.allclose(gaussian(np.column_stack([np.ones(len(X)), X])), gaussian(X))

# %% [markdown]
# ## Exercise
#
# Give two features that separate XOR with a plane. `phi` takes all the rows at once.


# %%
def phi(X):
    return np.column_stack([X[:, 0], X[:, 1] ** 2])


print(ko.verify.separability(ko.svm(*ko.datasets.xor(), kernel=ko.kernels.Explicit(phi))))
