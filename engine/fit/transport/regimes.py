"""Splits draws into regimes: parts of one mode in which the data tie the unknowns together differently.

Where either of two reactions may be the slow one, the posterior is two thin sheets that meet at an edge. One
map blurs them into a thick slab. A part is cut in two where two Gaussians explain it far better than one.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from engine.arrays import Bools, Floats, Ints
from engine.workers.executor import checkpoint

_SLICES = 12  # of each unknown's range: the cuts that are tried lie between them
_DRAWS_PER_UNKNOWN, _FEWEST_DRAWS = 6, 60  # in a regime
_MOST_JUDGED = 3_000  # draws that a cut is looked for in
_PRICE = (
    1.5  # in log-likelihood, of each covariance of a new regime: thrice Akaike's, as draws are correlated
)
_FLOOR = 0.04  # draws of the whole part, for each unknown, that a side's covariance is steadied with
_ROUNDS = 4  # of sorting the draws anew
_SLOW_DIRECTIONS = 2
_BLURRED = 5.0  # the log-density that a typical draw loses under one Gaussian: it has no hope of a bold move


@dataclass(frozen=True, eq=False)
class _Cut:
    gain: float
    upper: Bools


def split_regimes(draws: Floats, parts: list[Ints], most: int) -> list[Ints]:
    """The rows of up to `most` regimes, in their order. The part that gains most by it is cut first."""
    least = max(_FEWEST_DRAWS, _DRAWS_PER_UNKNOWN * draws.shape[1])
    rng, parts = np.random.default_rng(0), list(parts)
    cuts = [_best_cut(draws[rows], least, _along_each_unknown) for rows in parts]
    while len(parts) < most and max(cut.gain for cut in cuts) > 0:
        checkpoint()
        which = int(np.argmax([cut.gain for cut in cuts]))
        rows, cut = parts.pop(which), cuts.pop(which)
        upper = _sorted_anew(_whitened(draws[rows]), cut.upper, least, rng)
        parts += [rows[upper], rows[~upper]]
        cuts += [_best_cut(draws[own], least, _along_each_unknown) for own in parts[-2:]]
    return parts


def split_blurred(draws: Floats, parts: list[Ints]) -> list[Ints]:
    """Parts the modes that differ somewhat in many unknowns, and so show no gap in any one.

    The draws of one chain lie together. Among many unknowns any few chains seem a mode, so a cut counts only
    if what one half of the chains says of it holds for the other.
    """
    least = max(_FEWEST_DRAWS, _DRAWS_PER_UNKNOWN * draws.shape[1])
    rng, waiting, modes = np.random.default_rng(0), list(parts), list[Ints]()
    while waiting:
        checkpoint()
        rows = waiting.pop(0)
        if (cut := _best_cut(draws[rows], least, _along_slow_directions)).gain:
            whitened, first = _whitened(draws[rows]), rows < len(draws) // 2
            upper = _sorted_anew(whitened, cut.upper, least, rng)
            if all(_gain_unseen(whitened, upper, seen) > _BLURRED for seen in (first, ~first)):
                waiting += [rows[upper], rows[~upper]]
                continue
        modes.append(rows)
    return modes


def _gain_unseen(points: Floats, upper: Bools, seen: Bools) -> float:
    """In log-density, of a typical unseen draw, from a Gaussian for each side in place of one for both."""
    sides = upper & seen, ~upper & seen
    fewest = min(side.sum() for side in sides)
    if seen.all() or fewest < _FEWEST_DRAWS:
        return 0.0
    # All three have one floor: where the seen draws miss whole directions, the wider floor alone would win.
    above, below, both = (_log_density(points, members, fewest) for members in (*sides, seen))
    return float(np.median((np.logaddexp(above, below) - both)[~seen]))


def _whitened(points: Floats) -> Floats:
    standardised = (points - points.mean(axis=0)) / (points.std(axis=0) + 1e-300)
    covariance = standardised.T @ standardised / len(points) + 1e-12 * np.eye(points.shape[1])
    return standardised @ np.linalg.inv(np.linalg.cholesky(covariance)).T


def _best_cut(points: Floats, least: int, places: Callable[[Floats, Floats], list[Floats]]) -> _Cut:
    """Across any of the draws' `places`. Each side is judged by the Gaussian that fits it best."""
    best, size = _Cut(0.0, np.zeros(len(points), bool)), points.shape[1]
    if len(points) < 2 * least:
        return best
    stride, whitened = math.ceil(len(points) / max(_MOST_JUDGED, 4 * least)), _whitened(points)
    judged = whitened[::stride]
    rows = np.column_stack([judged, np.ones(len(judged))])
    floor = _FLOOR * size * np.diag(np.append(np.ones(size), 0))
    for across in places(points, whitened):
        slices = np.argsort(across[::stride])[: len(rows) // _SLICES * _SLICES].reshape(_SLICES, -1)
        running = np.cumsum(rows[slices].transpose(0, 2, 1) @ rows[slices], axis=0)
        sides = np.stack([running[:-1], running[-1] - running[:-1]])  # [side, cut]: sums of products
        counts = sides[..., -1, -1]
        log_volumes = 0.5 * np.linalg.slogdet((sides + floor) / counts[..., None, None])[1]
        price = _PRICE * size**2 / 2 * (1 + size / counts)
        gains = stride * (counts * (np.log(counts / slices.size) - log_volumes) - price).sum(axis=0)
        gains[(stride * counts < least).any(axis=0)] = 0
        upper = across > across[::stride][slices[gains.argmax(), -1]]
        if gains.max() > best.gain and least <= upper.sum() <= len(upper) - least:
            best = _Cut(float(gains.max()), upper)
    return best


def _along_each_unknown(points: Floats, whitened: Floats) -> list[Floats]:
    return [*points.T, _crossing(whitened)]


def _along_slow_directions(_: Floats, whitened: Floats) -> list[Floats]:
    """Those in which chains move least, beside the spread of them all."""
    steps = np.diff(whitened, axis=0)
    return [whitened @ direction for direction in linalg.eigh(steps.T @ steps)[1].T[:_SLOW_DIRECTIONS]]


def _crossing(whitened: Floats) -> Floats:
    """The product of the two coordinates that are most often large together. It parts crossed sheets."""
    squares = whitened**2 - 1
    together = np.triu(squares.T @ squares, 1)
    first, second = np.unravel_index(together.argmax(), together.shape)
    return whitened[:, first] * whitened[:, second]


def _sorted_anew(points: Floats, upper: Bools, least: int, rng: np.random.Generator) -> Bools:
    """Stochastic expectation-maximisation, so that the two sides overlap as their densities do."""
    for _ in range(_ROUNDS):
        odds = _log_density(points, upper, upper.sum()) - _log_density(points, ~upper, (~upper).sum())
        anew = odds > rng.logistic(size=len(odds))
        if not least <= anew.sum() <= len(anew) - least:
            break
        upper = anew
    return upper


def _log_density(points: Floats, members: Bools, steadied_as: int) -> Floats:
    """Under the members' Gaussian, times their number. Its covariance is steadied as for so many draws."""
    offsets, size = points - points[members].mean(axis=0), points.shape[1]
    covariance = offsets[members].T @ offsets[members] / members.sum()
    root = np.linalg.cholesky(covariance + _FLOOR * size / steadied_as * np.eye(size))
    scores = offsets @ np.linalg.inv(root).T
    return np.log(members.sum()) - np.log(np.diag(root)).sum() - 0.5 * np.einsum("ni,ni->n", scores, scores)
