"""Features too many to factor, handled through Gram matrices in which no large feature swamps the others."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator

from ..arrays import EPS, Array, Points, dense, squared_norms, typical
from ..kernels import Linear
from ..kernels.rank import graded_qr, spans_features
from .span import Span, require_factorable, spectrum

_LARGE, _MOST_LARGE = 1e3, 500  # a feature's length, as a multiple of the usual; how many are set apart


def wide_span(features: Points, centered: bool) -> Span:
    """What is within reach does not depend on the features' units, so each is given unit length."""
    require_factorable(features.shape[0])
    lengths = np.sqrt(squared_norms(features.T))
    units = sparse.diags_array(1 / np.where(lengths > 0, lengths, np.inf))
    values, basis = _spectrum(scaled := features @ units, centered)
    weights = _product(units @ scaled.T, basis / values)
    return Span(basis, weights, spans_features(basis, centered, Linear().feature_map(features), features))


def large_features(features: Points) -> Array:
    lengths = np.sqrt(squared_norms(features.T))
    usual = typical(lengths[lengths > 0]) if lengths.any() else 0
    longest = np.argsort(-lengths, kind="stable")[:_MOST_LARGE]
    return longest[lengths[longest] > _LARGE * usual]


def narrowed(features: Points, large: Array) -> tuple[Array, LinearOperator]:
    """The rows' coordinates in an orthonormal basis, and that basis: the `large` features, then one for the rest."""
    chosen = sparse.eye_array(features.shape[1], format="csc")[:, large]
    rest = features @ sparse.diags_array(1 - chosen.sum(axis=1))
    values, vectors = _spectrum(rest, centered=False)
    coordinates = np.hstack([dense(features @ chosen), vectors * np.sqrt(values)])
    own, others = np.eye(len(large), coordinates.shape[1]), np.pad(vectors / np.sqrt(values), ((0, 0), (len(large), 0)))
    return coordinates, _product(chosen, own) + _product(rest.T, others)


def rotated(features: Array) -> tuple[Array, Array]:
    """The same for dense features of any sizes, at the cost of factoring them."""
    basis, R, pivots = graded_qr(features.T)
    return R.T[np.argsort(pivots)], basis


def _spectrum(features: Points, centered: bool) -> tuple[Array, Array]:
    K = dense(features @ features.T)
    return spectrum(K, 8 * EPS * K.trace(), centered)


def _product(first: Points, second: Array) -> LinearOperator:
    return aslinearoperator(first) @ aslinearoperator(second)
