# %% [markdown]
# # The SVM and its dual
#
# Each margin constraint gets a multiplier αᵢ. Minimizing the Lagrangian over w, b and ξ leaves a problem in α alone.
# Any feasible α bounds the optimum from below, and the best one reaches it.

# %%
import matplotlib.pyplot as plt
import numpy as np

import kernelopt as ko

X, y = ko.datasets.overlapping(60)
model = ko.svm(X, y, kernel=ko.kernels.Linear(), C=5)
print(model.derivation())
for check in (ko.verify.weak_duality, ko.verify.strong_duality, ko.verify.sensitivity):
    print(report := check(model))
    assert report.holds

_, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
ko.plot.convergence(model.solve(solver="interior_point"), ax=left)
ko.plot.hulls(*ko.datasets.overlapping(30, noise=0.4), ax=right)  # with a hard margin, α picks the nearest points
plt.show()

# %% [markdown]
# Each program's multipliers are the other's variables.

# %%
primal, dual = model.primal(), model.dual()
primal.solve(tol=1e-10)
dual.solve(tol=1e-10)
assert np.allclose(primal.constraints["margin"].dual_value, dual.variables["alpha"].value, atol=1e-4)
assert np.allclose(dual.constraints["balance"].dual_value, primal.variables["b"].value, atol=1e-4)
assert np.allclose(dual.constraints["upper"].dual_value, primal.variables["xi"].value, atol=1e-4)

# %% [markdown]
# ## Trap: two things are called α
#
# The dual's α is unsigned. The coefficients of the expansion are y·α.

# %%
solution = model.solve()
print(wrong := ko.verify.expansion(solution, coef=solution.alpha))
assert not wrong.holds and ko.verify.expansion(solution, coef=y * solution.alpha).holds

# %% [markdown]
# ## Exercise
#
# For XOR with the kernel (1 + a·b)² and a hard margin, symmetry makes every α equal. Maximize the dual by hand.

# %%
answer = 0.5
xor = ko.svm(*ko.datasets.xor(), kernel=ko.kernels.Polynomial(2), C=np.inf)
print(xor.certify(alpha=np.full(4, answer)).certificate)
