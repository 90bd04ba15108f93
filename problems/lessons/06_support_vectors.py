# %% [markdown]
# # Support vectors and the intercept
#
# Complementary slackness sorts the rows. Outside the margin α = 0, inside it α = C, and the free support vectors,
# with 0 < α < C, lie on it. Each of those gives b = yₛ − w·φ(xₛ).

# %%
import matplotlib.pyplot as plt
import numpy as np

import kernelopt as ko

X, y = ko.datasets.moons(80)
model = ko.svm(X, y, C=3)
solution = model.solve(tol=1e-9)
for check in (ko.verify.complementary_slackness, ko.verify.intercept_recovery):
    print(report := check(solution))
    assert report.holds

_, (left, middle, right) = plt.subplots(1, 3, figsize=(14, 4), layout="constrained")
ko.plot.boundary(solution, ax=left)
ko.plot.multipliers(solution, ax=middle)
ko.plot.path(model.path(C=np.logspace(-2, 3, 21)), ax=right)
plt.show()

# %% [markdown]
# ## Trap: not every support vector gives b
#
# A bounded one is inside the margin. If all are bounded, any b in an interval is optimal.

# %%
print(wrong := ko.verify.intercept_recovery(solution, rows=solution.bounded))
low, high = ko.svm(X, y, C=0.01).solve().intercept_interval
print(f"at C = 0.01, b is anywhere in [{low:.2f}, {high:.2f}]")
assert not wrong.holds and high - low > 1

# %% [markdown]
# ## Trap: a solver's zeros are not zero
#
# An interior-point solver leaves every α slightly positive, so counting α > 0 in its raw output counts every row.

# %%
dual = model.dual()
cleaned = dual.solve("CLARABEL")
raw = np.count_nonzero(dual.variables["alpha"].value > 0)
print(f"raw output: {raw} support vectors; in truth: {len(cleaned.support)}")
assert raw > 2 * len(cleaned.support)

# %% [markdown]
# ## Exercise
#
# Use `solution.table()` to find a row from which b can be recovered.

# %%
row = 0
print(ko.verify.intercept_recovery(solution, rows=[row]))
