"""The prior, on the scale that is searched: log10 of an unknown with `log`, else its own value."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
from scipy import special

from engine.arrays import Floats
from engine.errors import InputError
from engine.fit.mixture import Mixture
from engine.problem.problem import Population, Unknown

LN10 = math.log(10)
SHARED = 0.5
_ROOT_TWO_PI = math.sqrt(2 * math.pi)
_MASS_DRAWS = 20_000  # for the share of a joint prior that lies within the bounds
_FRESH_PULL = 1e-4
_QUANTILES = (np.arange(400) + 0.5) / 400


def to_search(unknowns: Sequence[Unknown], natural: Floats) -> Floats:
    log = np.array([unknown.log for unknown in unknowns], bool)
    with np.errstate(divide="ignore"):
        return np.where(log, np.log10(np.maximum(natural, 0)), natural)


class Marginal:
    """One unknown's own prior."""

    def __init__(self, unknown: Unknown) -> None:
        self.log = unknown.log
        self.density = density = unknown.density
        self.lower, self.upper = to_search([unknown], np.array([unknown.lower, unknown.upper]))
        self.gaussian = density is not None and density.name == "norm" and density.of_log10 == self.log
        if density is not None and not self.gaussian:
            from scipy import stats  # slow to import, and seldom needed

            self._frozen = getattr(stats, density.name)(*density.shapes, density.loc, density.scale)

    def quantile(self, shares: Floats) -> Floats:
        if self.density is None:
            return self.lower + (self.upper - self.lower) * shares
        bounds = np.array([self.lower, self.upper])
        if self.gaussian:
            ends = (bounds - self.density.loc) / self.density.scale
            # Mirrored into the lower tail, where probabilities keep their precision.
            sign = -1 if ends[0] > 0 else 1
            low, high = special.ndtr(sign * ends)
            points = self.density.loc + self.density.scale * sign * special.ndtri(low + (high - low) * shares)
        else:
            low, high = self._frozen.cdf(self._rescale(bounds, self.log, self.density.of_log10))
            drawn = self._frozen.ppf(low + (high - low) * shares)
            points = self._rescale(drawn, self.density.of_log10, self.log)
        return np.clip(points, self.lower, self.upper)

    def cost(self, points: Floats) -> Floats:
        """The negative log-density, up to a constant, of a prior that is neither flat nor Gaussian."""
        assert self.density is not None
        own = self._rescale(points, self.log, self.density.of_log10)
        stretch = 0.0 if self.log == self.density.of_log10 else LN10 * (points if self.log else -own)
        return -self._frozen.logpdf(own) - stretch

    def log_mass(self) -> float:
        """Of exp(−its part of the prior's cost), between the bounds."""
        if self.density is None:
            return math.log(self.upper - self.lower)
        bounds = np.array([self.lower, self.upper])
        if self.gaussian:
            ends = (bounds - self.density.loc) / self.density.scale
            low, high = special.log_ndtr(-ends[::-1] if ends[0] > 0 else ends)
            return math.log(self.density.scale * _ROOT_TWO_PI) + high + math.log(-math.expm1(low - high))
        low, high = self._frozen.cdf(self._rescale(bounds, self.log, self.density.of_log10))
        # `cost` leaves out the constant factor of the change of scale.
        return math.log(high - low) + (self.density.of_log10 - self.log) * math.log(LN10)

    @staticmethod
    def _rescale(values: Floats, is_log: bool, to_log: bool) -> Floats:
        if is_log == to_log:
            return values
        with np.errstate(divide="ignore", over="ignore"):
            return 10**values if is_log else np.log10(np.maximum(values, 0))


class Prior:
    """The joint prior of `unknowns`, given the values of those that are `revealed`.

    `centre` and `precision` are a Gaussian that stands in for it, and `pull` is that precision as fits and
    designs use it. Many results must not seem to fix the mean of a per-result unknown, and with it an
    absolute amount. So its flat prior hardly pulls, and under a Gaussian one its copies are a family that
    share half their variance.
    """

    def __init__(
        self,
        unknowns: Sequence[Unknown],
        population: Population | None = None,
        revealed: Mapping[Unknown, float] | None = None,
    ) -> None:
        for unknown in unknowns:
            _check_proper(unknown)
        self._marginals = [Marginal(unknown) for unknown in unknowns]
        self.lower = np.array([marginal.lower for marginal in self._marginals])
        self.upper = np.array([marginal.upper for marginal in self._marginals])
        grid = np.array([m.quantile(_QUANTILES) for m in self._marginals]).reshape(-1, len(_QUANTILES))
        self.centre, self.sd = grid.mean(axis=1), grid.std(axis=1)

        self._joint, self._mixture = _joint_part(unknowns, population, revealed or {}, self.sd)
        own = [(k, marginal) for k, marginal in enumerate(self._marginals) if k not in self._joint]
        self._others = [k for k, marginal in own if marginal.density and not marginal.gaussian]
        self._gaussian_centre, variances = np.zeros(len(unknowns)), np.full(len(unknowns), np.inf)
        families: dict[str, list[int]] = defaultdict(list)
        for column, marginal in own:
            if marginal.density and marginal.gaussian:
                self._gaussian_centre[column], variances[column] = (
                    marginal.density.loc,
                    marginal.density.scale**2,
                )
                if unknowns[column].per_result and not unknowns[column].deviation_of:
                    families[unknowns[column].name.partition("[")[0]].append(column)
        self.families = dict(families)
        self._gaussian_precision = self._with_families(variances)

        self.precision = self._with_families(self.sd**2)
        if self._mixture:
            self.precision[np.ix_(self._joint, self._joint)] = self._mixture.precision
            self.centre[self._joint], self.sd[self._joint] = self._mixture.moments()
        flat = np.isin(np.arange(len(unknowns)), [k for k, marginal in own if marginal.density is None])
        fresh = np.array([unknown.per_result for unknown in unknowns], bool)
        self.flat_pull = flat * np.where(fresh, _FRESH_PULL, 1.0) / self.sd**2
        self.pull = self.precision + np.diag(self.flat_pull - flat / self.sd**2)

    def _with_families(self, variances: Floats) -> Floats:
        precision = np.diag(1 / variances)
        for columns in self.families.values():
            correlations = SHARED + (1 - SHARED) * np.eye(len(columns))
            precision[np.ix_(columns, columns)] = np.linalg.inv(correlations) / variances[columns[0]]
        return precision

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        """A Latin hypercube, so that even a few points spread over each unknown's range."""
        shape = (len(self._marginals), count)
        shares = (rng.random(shape).argsort(axis=1) + rng.uniform(1e-9, 1 - 1e-9, shape)) / count
        columns = [marginal.quantile(row) for marginal, row in zip(self._marginals, shares, strict=True)]
        points = np.ascontiguousarray(np.reshape(columns, shape).T)
        for family in self.families.values():
            centre, sd = self.centre[family], self.sd[family]
            shared = SHARED**0.5 * sd * rng.standard_normal((count, 1))
            points[:, family] = centre + shared + (1 - SHARED) ** 0.5 * (points[:, family] - centre)
        if self._mixture:
            points[:, self._joint] = self._mixture.sample(rng, count)
        return self.clip(points)

    def clip(self, points: Floats) -> Floats:
        return np.clip(points, self.lower, self.upper)

    def cost(self, points: Floats) -> Floats:
        """The negative log-density up to a constant; infinite outside the bounds."""
        offsets = points - self._gaussian_centre
        cost = 0.5 * np.einsum("ni,ni->n", offsets @ self._gaussian_precision, offsets)
        for column in self._others:
            cost += self._marginals[column].cost(points[:, column])
        if self._mixture:
            cost += self._mixture.cost(points[:, self._joint])
        return np.where(((points >= self.lower) & (points <= self.upper)).all(axis=1), cost, np.inf)

    @cached_property
    def log_normaliser(self) -> float:
        """Added to `cost`, it makes the density integrate to 1 within the bounds."""
        together = [*self._joint, *(column for family in self.families.values() for column in family)]
        total = sum(each.log_mass() for k, each in enumerate(self._marginals) if k not in together)
        rng = np.random.default_rng(0)

        def log_share_inside(draws: Floats, columns: list[int]) -> float:
            inside = ((draws > self.lower[columns]) & (draws < self.upper[columns])).all(axis=1)
            return math.log(max(inside.mean(), 1 / _MASS_DRAWS))

        for family in self.families.values():
            root = np.linalg.cholesky(np.linalg.inv(self._gaussian_precision[np.ix_(family, family)]))
            draws = self._gaussian_centre[family] + rng.standard_normal((_MASS_DRAWS, len(family))) @ root.T
            total += np.log(np.diag(root) * _ROOT_TWO_PI).sum() + log_share_inside(draws, family)
        if self._mixture:
            total += len(self._joint) * math.log(_ROOT_TWO_PI)
            total += log_share_inside(self._mixture.sample(rng, _MASS_DRAWS), self._joint)
        return float(total)

    def gradient(self, points: Floats) -> Floats:
        gradient = (points - self._gaussian_centre) @ self._gaussian_precision
        for column in self._others:
            step = 1e-6 * self.sd[column]
            around = points[:, column] + np.array([[-step], [step]])
            with np.errstate(invalid="ignore"):
                slope = np.diff(self._marginals[column].cost(around), axis=0)[0] / (2 * step)
            gradient[:, column] = np.where(np.isfinite(slope), slope, 0.0)
        if self._mixture:
            gradient[:, self._joint] = self._mixture.gradient(points[:, self._joint])
        return gradient


def _check_proper(unknown: Unknown) -> None:
    ends = to_search([unknown], np.array([unknown.lower, unknown.upper]))
    if unknown.density is None and not np.isfinite(ends).all():
        raise InputError(
            f"'{unknown.name}' cannot be fitted: it needs finite bounds or a prior distribution."
        )


def _joint_part(
    unknowns: Sequence[Unknown], population: Population | None, revealed: Mapping[Unknown, float], sd: Floats
) -> tuple[list[int], Mixture | None]:
    """The columns that the population covers, and its smooth density over them."""
    joint = [k for k, unknown in enumerate(unknowns) if population and unknown.name in population.names]
    if population is None or not joint:
        return [], None
    given = [unknown for unknown in revealed if unknown.name in population.names]
    covered = [*(unknowns[k] for k in joint), *given]
    points = to_search(covered, population.vectors[:, [population.names.index(u.name) for u in covered]])
    spread = points.std(axis=0)
    # A column that never varies still needs some width.
    spread = np.where(spread > 0, spread, 0.01 * np.concatenate([sd[joint], np.ones(len(given))]))
    values = to_search(given, np.array([revealed[unknown] for unknown in given]))
    return joint, Mixture.fit(points, spread).given_last(values)
