"""Stepwise regression on products of hinges, as in MARS (Friedman 1991), for draws that are correlated.

Neighbouring draws come from one chain, so there are far fewer independent ones than it seems. A term stays
only if many stretches of the draws agree on it: its t-statistic has a cluster-robust error.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from engine.arrays import Floats, Ints
from engine.fit.transport import layout

STRETCHES = 48
_T_TO_STAY, _T_TO_ENTER = 3.2, 4.0  # the best of many candidates must clear a higher bar
_LEAST_GAIN = 0.01  # of the squared residuals
_MOST_LOSS = 0.25  # when weak terms are dropped: two that are nearly alike each seem weak
_SHORTLIST, _ENTERING_TOGETHER = 32, 6
_DRAWS_PER_TERM = 12


@dataclass(frozen=True, eq=False)
class Regression:
    terms: Ints  # [term, factor]: bases, in rising order. The first term is the constant.
    coefficients: Floats

    @classmethod
    def linear(cls, coefficients: Floats) -> Regression:
        return cls(linear_terms(len(coefficients) - 1), coefficients)

    def __call__(self, bases: Floats) -> Floats:
        return self.coefficients @ _products(bases, self.terms)


def linear_terms(unknowns: int) -> Ints:
    terms = np.zeros((1 + unknowns, layout.FACTORS), np.int64)
    terms[1:, -1] = [layout.linear_base(place) for place in range(unknowns)]
    return terms


def by_stretch(values: Floats) -> Floats:
    """Sums over equal stretches of the last axis."""
    count = values.shape[-1]
    return np.add.reduceat(values, np.unique(np.arange(STRETCHES) * count // STRETCHES), axis=-1)


def significant_linear_terms(bases: Floats, values: Floats) -> Ints:
    """Backward elimination, by halves."""
    terms = linear_terms((len(bases) - 1) // layout.BASES_EACH)
    if len(values) < 4 * len(terms):
        return terms[:1]
    features = bases[terms[:, -1]]
    gram, kept = features @ features.T, np.arange(len(terms))
    allowed, accepted = np.inf, kept
    for share in (0.5, 0.6, 1.0, 0.0):
        own, inverse = features[kept], np.linalg.inv(_steadied(gram[np.ix_(kept, kept)]))
        coefficients = inverse @ (own @ values)
        residuals = values - coefficients @ own
        if residuals @ residuals > allowed:
            break
        allowed, accepted = (1 + _MOST_LOSS) * float(residuals @ residuals), kept
        t = np.abs(coefficients) / (np.linalg.norm(inverse @ by_stretch(own * residuals), axis=1) + 1e-300)
        t[0] = np.inf
        weakest = np.argsort(t)[: round(share * np.sum(t < _T_TO_STAY))]
        if share and not (t < _T_TO_STAY).any():
            break
        kept = np.delete(kept, weakest)
    return terms[accepted]


def stepwise(
    bases: Floats, screen: np.ndarray, values: Floats, weights: Floats, terms: Ints, most: int
) -> Regression:
    """Adds up to `most` terms, each an old one times a base. `screen` is the bases, standardised.

    The residuals are multiplied by `weights` before they are squared.
    """
    features, values = _products(bases, terms) * weights, values * weights
    limit = min(len(terms) + most, len(values) // _DRAWS_PER_TERM)
    while True:
        inverse = np.linalg.inv(_steadied(features @ features.T))
        coefficients = inverse @ (features @ values)
        if len(terms) >= limit or len(bases) == 1:
            return Regression(terms, coefficients)
        residuals = values - coefficients @ features
        shortlist = _shortlist(terms, features, screen, residuals, weights)
        candidates = _products(bases, shortlist) * weights
        novel = candidates - (candidates @ features.T @ inverse) @ features
        entering = _entering(novel, np.einsum("cn,cn->c", candidates, candidates), residuals)
        if not entering:
            return Regression(terms, coefficients)
        terms = np.concatenate([terms, shortlist[entering]])
        features = np.concatenate([features, candidates[entering]])


def _shortlist(terms: Ints, features: Floats, screen: np.ndarray, residuals: Floats, weights: Floats) -> Ints:
    """The products that correlate most with the residuals, judged roughly."""
    growing = np.flatnonzero(terms[:, 0] == 0)
    parents = features[growing]
    parents[1:] -= np.outer(parents[1:] @ weights / (weights @ weights), weights)
    parents /= np.sqrt(np.einsum("pn,pn->p", parents, parents))[:, None] + 1e-300
    scores = np.abs((parents * residuals).astype(screen.dtype) @ screen.T)
    parent, base = np.divmod(np.argsort(-scores, axis=None)[:_SHORTLIST], len(screen))
    return np.sort(np.column_stack([base, terms[growing[parent], 1:]]), axis=1)


def _entering(novel: Floats, sizes: Floats, residuals: Floats) -> list[int]:
    """Forward selection among candidates that are orthogonal to the terms so far."""
    parts = by_stretch(novel * residuals)
    pulls, gram = parts.sum(axis=1), novel @ novel.T
    variances, total = parts.var(axis=1) * parts.shape[1], residuals @ residuals
    chosen: list[int] = []
    for _ in range(_ENTERING_TOGETHER):
        left = np.abs(np.diag(gram)) + 1e-9 * sizes + 1e-300
        gains = pulls**2 / left * (pulls**2 > _T_TO_ENTER**2 * variances)
        best = int(gains.argmax())
        if not gains[best] > _LEAST_GAIN * total:
            break
        chosen.append(best)
        overlap = gram[best] / left[best]
        pulls, gram = pulls - overlap * pulls[best], gram - np.outer(overlap, gram[best])
    return chosen


def _products(bases: Floats, terms: Ints) -> Floats:
    products = bases[terms[:, -1]]
    for factors in terms.T[:-1]:
        used = np.flatnonzero(factors)
        products[used] *= bases[factors[used]]
    return products


def _steadied(gram: Floats) -> Floats:
    """Draws that repeat can make terms equal."""
    return gram + np.diag(1e-13 * np.diag(gram) + 1e-100)
