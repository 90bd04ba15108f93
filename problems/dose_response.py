"""A response that may not fall as the dose rises. Run: python -m problems.dose_response"""

import matplotlib.pyplot as plt
import numpy as np

import kernelopt as ko

random = np.random.default_rng(3)
dose = np.sort(random.uniform(0, 10, 40))[:, None]
response = 1 / (1 + np.exp(2 * (4 - dose[:, 0]))) + 0.15 * random.normal(size=40)

plain = ko.kernel_ridge(dose, response, kernel=ko.kernels.Gaussian(sigma=0.8), C=30)
# The constraint holds at these points only, so they are much closer together than the kernel is wide.
rising = plain.subject_to(ko.constraints.monotone(np.arange(-1.5, 11.5, 0.1)[:, None], feature=0, step=0.1))
_, axes = plt.subplots(1, 2, figsize=(10, 4), sharey=True, layout="constrained")
for ax, name, model in zip(axes, ("unconstrained", "monotone"), (plain, rising), strict=True):
    solution = model.solve()
    ko.plot.regression(solution, ax=ax).set(title=name, xlabel="dose", ylabel="response")
print(solution)
plt.show()
