"""Random problems across the scales, offsets and degeneracies that lose digits or stall solvers."""

import numpy as np

import kernelopt as ko
from kernelopt import kernels, losses


def nasty_model(seed, most_rows=120):
    random = np.random.default_rng(seed)

    def decades(low, high, size=None):
        return 10 ** random.uniform(low, high, size)

    def chance(p):
        return random.random() < p

    rows, width = int(decades(np.log10(6), np.log10(most_rows))), int(random.integers(1, 6))
    Z = random.normal(size=(rows, width))
    signal = Z @ random.normal(size=width) if chance(0.6) else (Z**2).sum(axis=1)
    signal = signal / signal.std() + random.choice([0, 0.1, 1]) * random.normal(size=rows)
    if chance(0.3):  # duplicates, which half of the time disagree
        copies = random.integers(0, rows, (2, rows // 3))
        Z[copies[0]] = Z[copies[1]]
        if chance(0.5):
            signal[copies[0]] = signal[copies[1]]
    scale = decades(-6, 6, width if chance(0.4) else None)
    X = Z * scale + chance(0.5) * decades(0, 9, width) * (random.random(width) < 0.7)

    unit = decades(-3, 3) if chance(0.5) else 1.0
    loss = random.choice(
        [losses.Hinge()] * 3
        + [losses.Logistic()] * 2
        + [losses.SquaredHinge(), losses.Squared(), losses.Huber(unit / 2)]
        + [losses.EpsilonInsensitive(unit / 10), losses.Pinball(0.8)]
    )
    weights = random.integers(0, 4, rows) * 1.0 if chance(0.25) else np.ones(rows)
    weights[[signal.argmin(), signal.argmax()]] = 1
    if loss.classifies:
        y = signal > min(np.quantile(signal, random.choice([0.5, 0.5, 0.9, 0.98])), np.unique(signal)[-2])
    else:
        y = unit * signal + chance(0.3) * decades(0, 9)

    length = float(np.max(scale)) if chance(0.5) else 1.0  # matched to the data, or left at its default
    kernel = random.choice(
        [kernels.Linear()] * 3
        + [kernels.Gaussian(), kernels.Gaussian(gamma=length**-2), kernels.Gaussian(gamma=length**-2)]
        + [kernels.Polynomial(2, length**-2), kernels.Polynomial(3, length**-2, random.choice([0, 1]))]
        + [kernels.Laplacian(1 / length), kernels.Matern(1.5, length)]
    )
    return ko.Model(X, y, kernel=kernel, loss=loss, C=decades(-6, 9), intercept=chance(0.85), sample_weight=weights)
