"""Small data sets for teaching. Each returns X and y, with classes as ±1."""

import numpy as np
from sklearn.datasets import make_blobs, make_circles, make_moons

from . import inputs
from .arrays import Array


def _count(rows: int) -> int:
    return inputs.whole("rows", rows, 2)


def line(rows: int = 20) -> tuple[Array, Array]:
    """Points on a line whose outer stretches are one class, so that it takes x² to separate them."""
    x = np.linspace(-2, 2, _count(rows))
    return x[:, None], np.where(np.abs(x) > 1, 1, -1)


def xor(rows: int = 4, noise: float = 0.0, random_state: int = 0) -> tuple[Array, Array]:
    """The corners (±1, ±1) in turn, labeled +1 where the signs differ."""
    corners = np.resize([[1.0, 1], [1, -1], [-1, 1], [-1, -1]], (_count(rows), 2))
    jitter = noise * np.random.default_rng(random_state).normal(size=corners.shape)
    return corners + jitter, -corners.prod(axis=1).astype(int)


def circles(rows: int = 100, noise: float = 0.08, random_state: int = 0) -> tuple[Array, Array]:
    """One ring inside another."""
    X, y = make_circles(_count(rows), noise=noise, factor=0.45, random_state=random_state)
    return X, 2 * y - 1


def moons(rows: int = 100, noise: float = 0.2, random_state: int = 0) -> tuple[Array, Array]:
    """Two interlocking half circles."""
    X, y = make_moons(_count(rows), noise=noise, random_state=random_state)
    return X, 2 * y - 1


def overlapping(rows: int = 100, noise: float = 1.0, random_state: int = 0) -> tuple[Array, Array]:
    """Two round clouds, about (−1, −1) and (1, 1). With `noise` under 0.5 a line will usually separate them."""
    X, y = make_blobs(_count(rows), centers=[[-1, -1], [1, 1]], cluster_std=noise, random_state=random_state)
    return X, 2 * y - 1


def wave(rows: int = 60, noise: float = 0.2, random_state: int = 0) -> tuple[Array, Array]:
    """sin x plus noise, for regression."""
    random = np.random.default_rng(random_state)
    x = np.sort(random.uniform(-4, 4, _count(rows)))
    return x[:, None], np.sin(x) + noise * random.normal(size=len(x))
