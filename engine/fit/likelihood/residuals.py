"""The readings as one fit sees them."""

from collections import defaultdict
from functools import cached_property

import numpy as np

from engine.arrays import Floats, Ints
from engine.fit.likelihood.groups import Stretch
from engine.fit.posterior import Posterior
from engine.record.reports import Outlier

Label = tuple[str, str]  # a data set's name, and an observable


class Residuals:
    """Arrays have an entry for each reading, at its position in the posterior's observer.

    `errors` and `residuals` are under the noise as stated, also for readings that are left out.
    """

    def __init__(self, posterior: Posterior, point: Floats) -> None:
        self.posterior, self.point = posterior, point
        self._stated, self.positions = posterior.allowing({}), posterior.observer.positions
        self.values = self._stated.solve(point[None]).values[0]
        details = self._stated.observer.details(self.values[None])
        self.errors, self._slopes, self.residuals = (each[0] for each in details)
        self.degrees, self.trust = np.empty((2, len(self.errors)))  # trust over that as stated
        groups: dict[Label, list[int]] = defaultdict(list)
        for (stretch, own), stated in zip(
            self.positions.items(), self._stated.observer.positions, strict=True
        ):
            self.degrees[own] = stretch.series.noise.kind.degrees(stretch.censored)
            self.trust[own] = np.divide(stretch.trust, stated.trust)
            label = posterior.data[stretch.owner].name, stretch.series.observable
            groups[label] += (own.start + np.flatnonzero(self.trust[own])).tolist()
        self.kept = self.trust > 0
        self.groups: dict[Label, Ints] = {label: np.array(own) for label, own in groups.items() if own}

    @cached_property
    def rows(self) -> Floats:
        """[reading, unknown]: the noise widths that the model moves for a standard deviation of the prior."""
        space = self.posterior.space
        gradients = self._stated.solve(self.point[None], gradients=True).gradients
        assert gradients is not None
        per_deviation = space.stretch(space.vectors(self.point[None]))[0] * space.prior.sd
        with np.errstate(all="ignore"):
            rows = gradients[0, : len(self.errors)][:, space.free] * per_deviation * self._slopes[:, None]
        return np.where(np.abs(rows) < 1e50, rows, 0.0)

    @cached_property
    def prior_precision(self) -> Floats:
        """In the coordinates of `rows`."""
        prior = self.posterior.space.prior
        return prior.precision * np.outer(prior.sd, prior.sd)

    def mean_error(self, positions: Ints) -> float:
        """About 1 where the noise is as stated."""
        return float(self.errors[positions].sum() / self.degrees[positions].sum())

    def locate(self, position: int) -> tuple[Stretch, int]:
        """A reading's stretch, and its place in it."""
        return next(
            (s, position - own.start) for s, own in self.positions.items() if own.start <= position < own.stop
        )

    def describe(self, position: int) -> Outlier:
        stretch, index = self.locate(position)
        series = stretch.series
        assert stretch.numbers is not None
        time = float(stretch.times[index])
        return Outlier(
            data_set=self.posterior.data[stretch.owner].name,
            perturbation=series.perturbation,
            observable=series.observable,
            time=time,
            value=float(stretch.values[index]),
            expected=float(self.values[position] * (series.noise.individuals or 1)),
            reading=int(stretch.numbers[index]),
        )


def whitener(rows: Floats, precision: Floats) -> Floats:
    """W with W Wᵀ = (rowsᵀ rows + precision)⁻¹, by a QR factorisation, which very precise data survive."""
    stacked = np.vstack([rows, np.linalg.cholesky(precision).T])
    return np.linalg.inv(np.linalg.qr(stacked, mode="r")) if len(precision) else precision
