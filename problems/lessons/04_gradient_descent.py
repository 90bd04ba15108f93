# %% [markdown]
# # Gradient descent on the coefficients
#
# For kernel logistic regression the gradient in β is K·(β − pull), where pullᵢ = C·yᵢ·σ(−yᵢfᵢ).

# %%
import matplotlib.pyplot as plt
import numpy as np

import kernelopt as ko

model = ko.kernel_logistic(*ko.datasets.moons(40), C=3)
exact = model.solve(tol=1e-12)
plain = model.solve(solver="gradient_descent", max_iter=5000)
dropped = model.solve(1e-10, solver="functional_gradient")

_, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
for solution in (plain, dropped, exact):
    ko.plot.convergence(solution, gap=True, ax=left)
ko.plot.convergence(dropped, ax=right)
plt.show()

# %% [markdown]
# ## Trap: the scores converge, and the coefficients hardly do
#
# The factor K shrinks the gradient along K's small eigenvalues, which move the coefficients but not the scores.
# Without that factor the direction still descends, and its speed no longer depends on them.

# %%
for solution in (plain, dropped):
    scores = np.abs(solution.decision_function(model.X) - exact.decision_function(model.X)).max()
    coefficients = np.abs(solution.coef - exact.coef).max()
    print(f"{solution.solver}: {len(solution.trace)} steps, error in scores {scores:.1e}, in coef {coefficients:.1e}")
assert np.abs(plain.coef - exact.coef).max() > 100 * np.abs(dropped.coef - exact.coef).max()

# %% [markdown]
# ## Exercise
#
# About how many plain steps does it take to meet the KKT conditions at a tolerance of 0.001?

# %%
steps = 20
print(ko.verify.kkt(model.solve(solver="gradient_descent", max_iter=steps), tol=1e-3))
