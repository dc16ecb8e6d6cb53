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
_T_TO_STAY, _T_TO_ENTER = 3.0, 4.0  # the best of many candidates must clear a higher bar
_LEAST_GAIN = 0.01  # of the squared residuals
_MOST_LOSS = 0.05  # when weak terms are dropped: two that are nearly alike each seem weak
_FOLDS, _MOST_OVERFIT = 6, 4.0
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


class _Folds:
    """Least squares that is judged on draws which it has not seen: each fold is left out in turn."""

    def __init__(self, features: Floats, values: Floats) -> None:
        rows = np.vstack([features, values])
        self._grams = np.array([part @ part.T for part in np.array_split(rows, _FOLDS, axis=1)])
        self.gram = self._grams.sum(axis=0)  # with the values last

    def squares(self, kept: Ints) -> tuple[float, float]:
        """The summed squared residuals with these features: as fitted, and as left out."""
        rows = np.append(kept, -1)
        own = self._grams[:, rows[:, None], rows]
        judged = np.concatenate([own.sum(axis=0, keepdims=True), own])
        fitted = judged[0] - judged
        fitted[0] = judged[0]
        coefficients = np.linalg.solve(_steadied(fitted[:, :-1, :-1]), fitted[:, :-1, -1:])[..., 0]
        errors = np.column_stack([coefficients, -np.ones(len(judged))])
        squares = np.einsum("fi,fij,fj->f", errors, judged, errors).clip(min=0)
        rounding = 1e-14 * self.gram[-1, -1] + 1e-300
        return squares[0] + rounding, squares[1:].sum() + rounding


def significant_linear_terms(bases: Floats, values: Floats) -> Ints:
    """Backward elimination, by halves. It stops where draws that were left out would be predicted worse."""
    terms = linear_terms((len(bases) - 1) // layout.BASES_EACH)
    if len(values) < 4 * len(terms):
        return terms[:1]
    features = bases[terms[:, -1]]
    folds, kept = _Folds(features, values), np.arange(len(terms))
    least, accepted = folds.squares(kept[:1])[1], kept[:1]
    for share in (0.5, 0.6, 1.0, 0.0):
        fitted, unseen = folds.squares(kept)
        if unseen < (1 + _MOST_LOSS) * least and unseen < _MOST_OVERFIT * fitted:
            least, accepted = min(least, unseen), kept
        if not share:
            break
        own, inverse = features[kept], np.linalg.inv(_steadied(folds.gram[np.ix_(kept, kept)]))
        coefficients = inverse @ folds.gram[kept, -1]
        errors = np.linalg.norm(inverse @ by_stretch(own * (values - coefficients @ own)), axis=1)
        # Residuals are too small by as much as the fit has followed the noise.
        t = np.abs(coefficients) / (errors * np.sqrt(unseen / fitted) + 1e-300)
        t[0] = np.inf
        if not (t < _T_TO_STAY).any():
            break
        kept = np.delete(kept, np.argsort(t)[: round(share * np.sum(t < _T_TO_STAY))])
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


def overfit(bases: Floats, terms: Ints, residuals: Floats, weights: Floats) -> float:
    """How many times larger the squared residuals would be for draws that the regression has not seen."""
    fitted, unseen = _Folds(_products(bases, terms) * weights, residuals * weights).squares(
        np.arange(len(terms))
    )
    return float(np.clip(unseen / fitted, 1, _MOST_OVERFIT))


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
    unit = np.eye(gram.shape[-1])
    return gram * (1 + 1e-13 * unit) + 1e-100 * unit
