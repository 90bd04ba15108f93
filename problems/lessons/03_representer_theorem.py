# %% [markdown]
# # The representer theorem
#
# Split any w into its part in the span of the φ(xᵢ) and the rest. The rest changes no training score and only adds
# norm, so the optimal w has none: w = Σ βᵢφ(xᵢ). Training becomes a problem in β over the Gram matrix K, and
# prediction is Σ βᵢk(xᵢ, x) + b.

# %%
import matplotlib.pyplot as plt
import numpy as np

import kernelopt as ko

X, y = ko.datasets.moons(12)
model = ko.svm(X, y, kernel=ko.kernels.Polynomial(6), C=10)  # 28 features, and only 12 rows
print(model.representer())
for check in (ko.verify.orthogonal_decomposition, ko.verify.representer_theorem, ko.verify.expansion):
    print(report := check(model))
    assert report.holds

many = ko.svm(*ko.datasets.moons(40), kernel=ko.kernels.Polynomial(2), C=10)
_, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
ko.plot.gram(many.kernel, many.X, many.y, ax=left)
ko.plot.spectrum(many.kernel, many.X, ax=right)
plt.show()

# %% [markdown]
# ## Trap: the coefficients are not unique
#
# Forty rows in six features give a K of rank 6, as its spectrum shows. Adding a null vector of K to β changes nothing
# about the function. Compare w, scores and objectives, never coefficients.

# %%
solution = many.solve(tol=1e-10)
other = solution.coef + 5 * np.linalg.eigh(many.kernel(many.X))[1][:, 0]
print(f"the coefficients differ by up to {np.abs(other - solution.coef).max():.1f}")
print(report := ko.verify.expansion(solution, coef=other))
assert report.holds

# %% [markdown]
# ## Exercise
#
# The theorem needs every constraint to be on values of f, and one at a new point adds that point to the span. A
# constraint on w itself can break it. Find a `floor` for w ≥ floor that is low enough for the theorem to hold again.

# %%
floor = 0.0
primal = model.primal()
print(ko.verify.representer_theorem(primal.subject_to(primal.variables["w"] >= floor), tol=1e-6))
