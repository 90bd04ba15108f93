"""A fit through two given values, one of them far from any data. Run: python -m problems.pinned_values

The expansion has to gain the pinned points. Without them, the far one would in effect fix the intercept.
"""

import matplotlib.pyplot as plt

import kernelopt as ko

X, y = ko.datasets.wave()
Z, values = [[0.0], [7.0]], [0.8, -3]
model = ko.svr(X, y, kernel=ko.kernels.Gaussian(sigma=0.8), C=3).subject_to(ko.constraints.value_at(Z, values, values))
print(model.dual())
solution = model.solve()
print(f"f(Z) = {solution.predict(Z)}, and the optimum changes by {solution.constraints[0].multiplier} per unit of each")

x = [[step / 20] for step in range(-90, 200)]
_, ax = plt.subplots(layout="constrained")
ax.scatter(X, y, s=14, label="data")
ax.plot(x, solution.predict(x), color="black", label="f")
ax.scatter(Z, values, marker="D", zorder=3, label="pinned")
ax.set(xlabel="x", ylabel="y")
ax.legend()
plt.show()
