# %% [markdown]
# # The loss decides the dual
#
# The hinge gives the SVM and cross-entropy gives kernel logistic regression. In the dual, αᵢ/C ranges over the slopes
# of the loss and pays its conjugate. Both are taken in the residual r = margin − y·f. The hinge's margin of 1 gives
# the dual its Σαᵢ, and the logistic loss has a margin of 0.
#
# The hinge has a flat stretch, so most α are zero; the logistic loss has none.

# %%
import matplotlib.pyplot as plt
import numpy as np

import kernelopt as ko

X, y = ko.datasets.moons(80)
svm, logistic = ko.svm(X, y, C=5), ko.kernel_logistic(X, y, C=5)
print(logistic.dual())

_, axes = plt.subplots(2, 2, figsize=(10, 7.5), layout="constrained")
for loss in (ko.losses.Hinge(), ko.losses.Logistic()):
    ko.plot.loss(loss, ax=axes[0, 0])
    ko.plot.conjugate(loss, ax=axes[0, 1])
ko.plot.multipliers(solution := logistic.solve(tol=1e-10), ax=axes[1, 0])
ko.plot.regression(ko.svr(*ko.datasets.wave(), epsilon=0.25, C=3).solve(), ax=axes[1, 1])  # a flat stretch again
plt.show()

print(f"support vectors: SVM {len(svm.solve().support)}, logistic {len(solution.support)}")
assert len(solution.support) == len(y)

# %% [markdown]
# ## Trap: the logistic dual is not a quadratic program
#
# Its conjugate is an entropy, which takes exponential cones. OSQP has none; Clarabel has.

# %%
try:
    logistic.dual().solve("OSQP")
except ko.InputError as error:
    print(error)

# %% [markdown]
# ## Exercise
#
# In logistic regression αᵢ/C is one of the two probabilities that the model gives to row i. Which?

# %%
right_label = solution.predict_proba(X)[np.arange(len(y)), (y > 0).astype(int)]
answer = right_label
print(ko.verify.complementary_slackness(logistic.certify(alpha=5 * answer, coef=solution.coef)))
