# %% [markdown]
# # Which functions are kernels
#
# A function is a kernel if all its Gram matrices are positive semidefinite. Sums, products, positive multiples,
# polynomials with coefficients ≥ 0, exponentials, weightings, maps and subsets of columns all keep that, so a kernel
# built by those rules needs no test. Otherwise a sample can refute it, but never prove it.

# %%
import matplotlib.pyplot as plt
import numpy as np

import kernelopt as ko

X, y = ko.datasets.moons(60)
linear, gaussian, sigmoid = ko.kernels.Linear(), ko.kernels.Gaussian(sigma=1), ko.kernels.Sigmoid(1, 0.5)
built = (2 * gaussian.on([0]) * linear.on([1]).exp() + ko.kernels.Bilinear([[2, 1], [1, 2]]) ** 2).normalized()
print(built.validity())
assert ko.verify.kernel_validity(built, X).holds

_, axes = plt.subplots(1, 3, figsize=(14, 4), layout="constrained")
ko.plot.spectrum(gaussian, X, ax=axes[0]).set_title("Gaussian")
ko.plot.spectrum(sigmoid, X, ax=axes[1]).set_title("sigmoid")
ko.plot.boundary(ko.svm(X, y, kernel=sigmoid.clipped(X), C=10).solve(), ax=axes[2]).set_title("sigmoid, clipped")
plt.show()

# %% [markdown]
# ## Trap: the sigmoid is not a kernel
#
# Its dual is not concave, and no solver's "optimal" means anything for it. `clipped` drops the negative eigenvalues.
# A difference of kernels can fail in the same way.

# %%
print(refuted := ko.verify.kernel_validity(sigmoid, X))
assert not refuted.holds
for attempt in (lambda: ko.svm(X, y, kernel=sigmoid), lambda: gaussian - linear):
    try:
        attempt()
    except ko.InputError as error:
        print(error)

# %% [markdown]
# ## Trap: a tolerance must be relative
#
# Rounding gives a valid kernel negative eigenvalues in proportion to its scale.

# %%
print(large := ko.verify.kernel_validity(linear, 1e5 * X))
assert large.holds and large.figures["least eigenvalue"] < -1e-8

# %% [markdown]
# ## Exercise
#
# exp(−‖a − b‖ᵖ) is a kernel up to some p. Find it. Why can this check only ever bound it from above?

# %%
p = 3
print(ko.verify.kernel_validity(ko.kernels.Custom(lambda a, b: np.exp(-(np.linalg.norm(a - b) ** p))), X))
