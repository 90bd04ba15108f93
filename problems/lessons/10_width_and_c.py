# %% [markdown]
# # C and σ
#
# C sets how much a violated margin costs, and σ how far one row's influence reaches. They shape the boundary together.

# %%
import matplotlib.pyplot as plt
import numpy as np

import kernelopt as ko

X, y = ko.datasets.moons(80, noise=0.3)
_, axes = plt.subplots(3, 3, figsize=(10, 9), layout="constrained")
for row, sigma in zip(axes, (3, 0.6, 0.1), strict=True):
    Cs = [0.1, 3, 1000]
    for ax, C, solution in zip(row, Cs, ko.svm(X, y, kernel=ko.kernels.Gaussian(sigma)).path(C=Cs), strict=True):
        ko.plot.boundary(solution, ax=ax).set(title=f"σ = {sigma}, C = {C}", xlabel="", ylabel="", xticks=[], yticks=[])
        ax.get_legend().remove()
plt.show()

# %% [markdown]
# ## Trap: a margin does not prevent overfitting
#
# As σ shrinks, any distinct points become separable, and under a large enough C are fitted. Every row becomes a
# support vector, and nothing is learned about the space between them.

# %%
narrow = ko.svm(X, y, kernel=ko.kernels.Gaussian(sigma=0.01), C=10)
print(ko.verify.separability(narrow))
solution, (X_new, y_new) = narrow.solve(), ko.datasets.moons(2000, noise=0.3, random_state=1)
training, test = np.mean(solution.predict(X) == y), np.mean(solution.predict(X_new) == y_new)
print(f"{len(solution.support)} support vectors, training accuracy {training:.0%}, test accuracy {test:.0%}")
assert (len(solution.support), training) == (len(y), 1) and test < 0.7

sigmas = [0.03, 0.1, 0.3, 1, 3, 10]
found = narrow.cross_validate(C=np.logspace(-1, 3, 5), kernels=[ko.kernels.Gaussian(sigma) for sigma in sigmas])
ko.plot.cross_validation(found, [f"σ = {sigma}" for sigma in sigmas])
plt.show()

# %% [markdown]
# ## Exercise
#
# The claim needs distinct points. Which single row can you add so that no σ separates the data?

# %%
point, label = [0.0, 0.0], 1
print(ko.verify.separability(ko.svm(np.vstack([X, point]), np.append(y, label), kernel=narrow.kernel)))
