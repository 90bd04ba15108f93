# %% [markdown]
# # The kernel trick
#
# (1 + a·b)² equals φ(a)·φ(b) for φ = (1, √2·xᵢ, xᵢ², √2·xᵢxⱼ). The left side costs O(d) and the right O(d²).
# The same holds at any degree, and the Gaussian is the limit of its Taylor features.

# %%
import timeit

import matplotlib.pyplot as plt
import numpy as np

import kernelopt as ko

random, quadratic = np.random.default_rng(0), ko.kernels.Polynomial(2)
X = random.normal(size=(30, 2))
for kernel in (quadratic, ko.kernels.Polynomial(2, coef0=0), ko.kernels.Linear().polynomial([1, 1, 1])):
    print(kernel, kernel.feature_names(X))
    assert ko.verify.kernel_trick(kernel, X).holds

widths, seconds = [8, 16, 32, 64, 128, 256], []
for rows in (random.normal(size=(400, width)) for width in widths):
    ways = (lambda rows=rows: quadratic(rows), lambda rows=rows: (phi := quadratic.features(rows)) @ phi.T)
    seconds.append([min(timeit.repeat(way, number=1, repeat=2)) for way in ways])

_, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
for times, style, label in zip(np.transpose(seconds), ("o-", "s--"), ("kernel", "explicit φ"), strict=True):
    left.loglog(widths, times, style, label=label)
left.set(xlabel="d", ylabel="seconds for a 400 × 400 Gram matrix")
left.legend()

gaussian, degrees = ko.kernels.Gaussian(sigma=1), range(0, 41, 2)
for reach, style in ((1, "o-"), (3, "s--")):
    reports = [
        ko.verify.taylor_features(gaussian, np.linspace(-reach, reach, 50)[:, None], degree) for degree in degrees
    ]
    assert all(reports)
    right.semilogy(degrees, [report.figures["largest error"] for report in reports], style, label=f"|x| ≤ {reach}")
right.set(xlabel="degree of the Taylor features", ylabel="largest error")
right.legend()
plt.show()

# %% [markdown]
# ## Trap: the degree needed grows with the range
#
# That is the right panel. Texts also differ on the width: here `gamma` multiplies, and `sigma` means exp(−d²/2σ²).
#
# ## Trap: the √2 matters
#
# The plain monomials span the same functions, but give another kernel, and so another penalty.


# %%
def monomials(X):
    a, b = X.T
    return np.column_stack([np.ones(len(X)), a, b, a * a, a * b, b * b])


print(wrong := ko.verify.kernel_trick(quadratic, X, phi=monomials))
assert not wrong.holds

# %% [markdown]
# ## Exercise
#
# Find the weights that make these four features the map of (a·b)³.

# %%
weights = [1, 1, 1, 1]
cubic = ko.kernels.Polynomial(3, coef0=0)
print(ko.verify.kernel_trick(cubic, X, phi=lambda X: weights * X[:, :1] ** [3, 2, 1, 0] * X[:, 1:] ** [0, 1, 2, 3]))
