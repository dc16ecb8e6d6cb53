"""Readings not yet made: what they could be, and what they would tell."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from engine.arrays import Floats
from engine.fit.likelihood.correlation import independent_shares
from engine.fit.likelihood.groups import Stretch
from engine.fit.likelihood.observer import Observer
from engine.fit.posterior import Posterior
from engine.noise.kind import Expected
from engine.problem.observation import Series


class FutureReadings:
    """`plan.solve(space.for_new_result(members), accuracy)` gives the `values` [particle, position] that the
    methods take. A *result* has the readings of some of the curves, one curve after another.

    Readings that drift count as independent ones with wider noise, which carry the same information.
    """

    def __init__(self, posterior: Posterior, curves: Iterable[Series]) -> None:
        self._stretches = {
            s: Stretch(s, s.times, np.zeros(len(s.times)), 0, 0, trust=trust_in(posterior, s)) for s in curves
        }
        stretches, columns = list(self._stretches.values()), len(posterior.space.of_problem)
        self._observer = Observer(posterior.forward.covering(list(self._stretches)), stretches, columns)
        self.plan, self.width = self._observer.plan, self._observer.width

    def positions(self, series: Series) -> slice:
        """Of its model values."""
        return self._observer.positions[self._stretches[series]]

    def expected(self, values: Floats, series: Series) -> Expected:
        return self._observer.expected(values, self._stretches[series])

    def draw(self, values: Floats, curves: Sequence[Series], rng: np.random.Generator) -> Floats:
        """[result, reading]: one for each row of `values`. A failed solve's readings are NaN."""
        drawn: dict[Series, Floats] = {}
        for together in _drawn_together(curves):
            parts = (np.broadcast_arrays(*self.expected(values, series)) for series in together)
            stacked = Expected(*map(np.array, zip(*parts, strict=True)))
            with np.errstate(invalid="ignore", over="ignore"):
                drawn.update(zip(together, together[0].noise.kind.draw(stacked, rng), strict=True))
        return np.hstack([drawn[series] for series in curves])

    def log_likelihoods(self, results: Floats, values: Floats, curves: Sequence[Series]) -> Floats:
        """[result, particle]. A particle whose solve failed has -inf, and a NaN reading is a missing one."""
        total = np.zeros((len(results), len(values)))
        with np.errstate(all="ignore"):
            for series, own in _columns(curves):
                total += series.noise.kind.log_likelihoods(results[:, own], self.expected(values, series))
        total[np.isnan(total)] = -np.inf
        return total

    def residuals(self, results: Floats, values: Floats, curves: Sequence[Series]) -> Floats:
        """[row, reading], in noise widths: each result against the same row of `values`, or the only one."""
        return np.hstack(
            [s.noise.kind.residual(results[:, own], self.expected(values, s)) for s, own in _columns(curves)]
        )

    def moments(self, values: Floats, curves: Sequence[Series]) -> tuple[Floats, Floats]:
        """[particle, reading] each: the readings' means and standard deviations."""
        means, deviations = zip(
            *(s.noise.kind.moments(self.expected(values, s)) for s in curves), strict=True
        )
        return np.hstack(means), np.hstack(deviations)

    def information_rows(self, values: Floats, gradients: Floats) -> dict[Series, Floats]:
        """[particle, row, coordinate] for each curve: rows whose Gram matrix is its Fisher information.

        `gradients` [particle, position, coordinate] may be in any coordinates, and are overwritten. A curve
        has a row for each time, in order, and as many again if a level of its noise is not known.
        """
        with np.errstate(all="ignore"):
            self._observer.linearise(values, gradients, "expected")
        rows = {}
        for series, stretch in self._stretches.items():
            parts = [gradients[:, positions] for positions in self._observer.information_rows[stretch]]
            rows[series] = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)
        return rows


def trust_in(posterior: Posterior, series: Series) -> Floats:
    """For each reading to come, the stated width of its noise over the width to reckon with.

    An observable is expected to drift as it has, and to be missed as it was in its best data set.
    """
    allowances, name = posterior.allowances, series.observable
    factors = {e["data_set"]: e["factor"] for e in allowances.get("inflation", []) if e["observable"] == name}
    having = (
        d.name for d in posterior.data if factors and any(m.series.observable == name for m in d.measured)
    )
    shares = np.full(len(series.times), 1 / min((factors.get(each, 1.0) for each in having), default=1.0))
    if series.noise.kind.can_drift and (correlation_time := allowances.get("correlation", {}).get(name)):
        shares *= independent_shares(series.times, correlation_time)
    return np.sqrt(shares)


def _columns(curves: Sequence[Series]) -> Iterator[tuple[Series, slice]]:
    end = 0
    for series in curves:
        yield series, slice(end, end := end + len(series.times))


def _drawn_together(curves: Sequence[Series]) -> Iterable[list[Series]]:
    """Each curve alone, but for the cells of one count."""
    together: dict[object, list[Series]] = defaultdict(list)
    for series in curves:
        together[(series.perturbation, series.protocol) if series.noise.kind.is_joint else series].append(
            series
        )
    return together.values()
