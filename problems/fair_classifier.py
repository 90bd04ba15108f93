"""A classifier that gives two groups the same mean score. Run: python -m problems.fair_classifier"""

import matplotlib.pyplot as plt
import numpy as np

import kernelopt as ko

random = np.random.default_rng(0)
group = random.random(400) < 0.5
skill = random.normal(size=400)
# The second feature mostly reveals the group, and the past decisions favored that group.
X = np.column_stack([skill + 0.3 * random.normal(size=400), 2 * group - 1 + 0.6 * random.normal(size=400)])
y = skill + 1.2 * group - 0.6 + 0.4 * random.normal(size=400) > 0

plain = ko.svm(X, y, kernel=ko.kernels.Gaussian(sigma=2))
models = {"unconstrained": plain, "equal means": plain.subject_to(ko.constraints.equal_means(group))}
_, axes = plt.subplots(2, 2, figsize=(10, 7), height_ratios=[2, 1], layout="constrained")
for (name, model), (top, bottom) in zip(models.items(), axes.T, strict=True):
    solution = model.solve()
    scores = solution.decision_function(X)
    print(
        f"{name}: accuracy {np.mean((scores > 0) == y):.1%}, "
        f"means {scores[group].mean():.3f} and {scores[~group].mean():.3f}"
    )
    ko.plot.boundary(solution, X, y, ax=top).set(title=name, xlabel="test result", ylabel="proxy for the group")
    for members, label, style in ((group, "favored group", "-"), (~group, "other group", "--")):
        bottom.hist(scores[members], np.linspace(-4, 4, 25), histtype="step", linestyle=style, label=label)
    bottom.set(xlabel="score", ylabel="rows")
    bottom.legend(fontsize="small")
print(solution)
plt.show()
