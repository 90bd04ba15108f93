# %% [markdown]
# # Logistic regression and its penalty
#
# The model is P(+1 | x) = σ(w·x + b). It minimizes the mean of log(1 + exp(−y·f(x))), plus (λ/2)‖w‖².
# Writing ½‖w‖² + C·Σ loss instead gives the same minimizer, with C = 1/(λm).

# %%
import matplotlib.pyplot as plt
import numpy as np

import kernelopt as ko

X, y = ko.datasets.overlapping(80)
linear = ko.kernels.Linear()
model = ko.kernel_logistic(X, y, kernel=linear, lam=0.05)
print(model.primal())
print(ko.verify.c_lambda_equivalence(model))

solution = model.solve()
_, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
ko.plot.boundary(solution, ax=left)
right.scatter(solution.decision_function(X), solution.predict_proba(X)[:, 1], s=12)
right.set(xlabel="f(x)", ylabel="P(+1 | x)")
plt.show()

# %% [markdown]
# ## Trap: labels 0/1 in a margin loss
#
# A row with y = 0 has the loss log 2 whatever f is, so one class is ignored. The solver does not object.
# kernelopt encodes any two labels as ±1 itself.

# %%
import cvxpy as cp

w, b = cp.Variable(2), cp.Variable()
cp.Problem(cp.Minimize(cp.sum(cp.logistic(-cp.multiply(y > 0, X @ w + b))) + cp.sum_squares(w))).solve()
mixed_up = np.mean((X @ w.value + b.value > 0) == (y > 0))
print(f"accuracy with 0/1 labels {mixed_up:.0%}, with ±1 {np.mean(solution.predict(X) == y):.0%}")
assert mixed_up == 0.5

# %% [markdown]
# ## Trap: no penalty on separable data
#
# Doubling a separating w always lowers the loss, so there is no minimizer to find.

# %%
try:
    ko.kernel_logistic(*ko.datasets.overlapping(40, noise=0.3), kernel=linear, lam=0).solve()
except ko.NoSolution as error:
    print(error)

# %% [markdown]
# ## Exercise
#
# Which λ states the same problem as C = 4 on these 80 rows? Change `answer` until the check holds.

# %%
answer = 0.25
print(ko.verify.c_lambda_equivalence(ko.kernel_logistic(X, y, kernel=linear, C=4), lam=answer))
