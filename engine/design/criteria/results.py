"""Plays an experiment out: a result for each particle, and how well each explains those of the scenarios."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Floats
from engine.design.criteria.linearisation import EXACT, SOLVER_NOISE
from engine.design.criteria.particles import Particles
from engine.design.criteria.regression import regression_information
from engine.design.criteria.scales import NoiseScale
from engine.fit.accuracy import is_proportional
from engine.fit.likelihood.future import FutureReadings
from engine.fit.posterior import Posterior
from engine.problem.observation import Series

Table = NDArray[np.float32]
_COMPONENTS = 12  # of a result, for regression and for branching; the likelihood uses every reading
_SPREAD_COMPONENTS = 4  # of the spread between a cohort's subjects
_LEAST_VARIANCE = 0.01  # of the noise's: counts can all be equal
_LEAST_LOG_RATIO = -1e30  # sums of these stay finite in single precision
_MOST_SUBJECTS = 32  # of a cohort, that are simulated for its mean


@dataclass(frozen=True, eq=False)
class Results:
    """`log_ratios` has a table [scenario, particle] for each repeat: the log-likelihood of the scenario's
    result under the particle, less that under the scenario's own truth.

    `components` [scenario, component] are the principal components of each scenario's first result, in
    noise widths, and `regression` is what those of all particles tell.
    `lead` [scenario] is the number by which a result counts as high or low.
    """

    log_ratios: list[Table]
    components: Floats
    lead: Floats
    lead_name: str
    regression: Floats


class SimulatedReadings:
    """What one rival's members would read on some curves. Each has its own draw of per-result unknowns."""

    def __init__(
        self, posterior: Posterior, members: Floats, curves: Sequence[Series], rng: np.random.Generator
    ) -> None:
        space = posterior.space
        vectors = space.for_new_result(members)
        if fresh := [column for column, unknown in enumerate(space.of_problem) if unknown.per_result]:
            drawn = space.fresh_prior.sample(rng, len(members))
            vectors[:, fresh] = np.where([space.of_problem[k].log for k in fresh], 10**drawn, drawn)
        self._curves, self._future = curves, FutureReadings(posterior, curves)
        self._posterior, self._vectors = posterior, vectors
        self._solve(rng)

    def of_another_subject(self, rng: np.random.Generator) -> "SimulatedReadings":
        """In the same result, so with the same gain."""
        problem, other = self._posterior.problem, copy.copy(self)
        deviations = {each.deviation_name for each in problem.variations if each.level == "subject"}
        columns = [k for k, unknown in enumerate(problem.unknowns) if unknown.name in deviations]
        other._vectors = self._vectors.copy()
        other._vectors[:, columns] = rng.standard_normal((len(self._vectors), len(columns)))
        other._solve(rng)
        return other

    def _solve(self, rng: np.random.Generator) -> None:
        posterior, curves = self._posterior, self._curves
        self._values = self._future.plan.solve(self._vectors, posterior.accuracy).values
        # A failed solve takes another's curves, so that failing tells nothing.
        failed = ~(np.abs(self._values) < 1e100).all(axis=1)
        self._values[failed] = 1.0 if failed.all() else rng.choice(self._values[~failed], failed.sum())
        least = SOLVER_NOISE * posterior.accuracy.floor
        for series in filter(is_proportional, curves):
            own = self._values[:, self._future.positions(series)]
            own[np.abs(own) < least] = least

    def draw(self, rng: np.random.Generator) -> Floats:
        return self._future.draw(self._values, self._curves, rng)

    def log_likelihoods(self, results: Floats) -> Floats:
        return self._future.log_likelihoods(results, self._values, self._curves)

    def moments(self) -> tuple[Floats, Floats]:
        return self._future.moments(self._values, self._curves)


class Revealed:
    """The same for exact readings of unknowns, which count as very sharp ones on the searched scale."""

    def __init__(self, posterior: Posterior, members: Floats, curves: Sequence[Series]) -> None:
        columns = [posterior.names.index(series.formula.name) for series in curves]
        self._log = np.array([posterior.space.unknowns[column].log for column in columns])
        self._values = members[:, columns]
        self._points = self._searched(self._values)
        self._widths = self._points.std(axis=0) / EXACT + 1e-12 * np.abs(self._points[0]) + 1e-100

    def _searched(self, values: Floats) -> Floats:
        return np.where(self._log, np.log10(np.abs(values) + 1e-300), values)

    def draw(self, rng: np.random.Generator) -> Floats:
        return self._values

    def log_likelihoods(self, results: Floats) -> Floats:
        return -0.5 * (((self._searched(results)[:, None] - self._points) / self._widths) ** 2).sum(axis=2)

    def moments(self) -> tuple[Floats, Floats]:
        return self._values, self._widths * np.where(
            self._log, np.log(10) * self._values, np.ones_like(self._values)
        )


def sources(
    particles: Particles, curves: Sequence[Sequence[Series]], rng: np.random.Generator
) -> list[SimulatedReadings | Revealed]:
    """One for each rival, from its own curves, which are all exact or all noisy."""
    exact = curves[0][0].noise.distribution == "exact"
    return [
        Revealed(posterior, members, own) if exact else SimulatedReadings(posterior, members, own, rng)
        for posterior, members, own in zip(particles.posteriors, particles.members, curves, strict=True)
    ]


def noise_scale(readers: Sequence[SimulatedReadings | Revealed]) -> NoiseScale:
    means, widths = (np.vstack(each) for each in zip(*(reader.moments() for reader in readers), strict=True))
    return NoiseScale.through(widths.min(axis=0), widths.mean(axis=0), np.abs(means).mean(axis=0))


@np.errstate(all="ignore")
def simulate(particles: Particles, task: tuple[Sequence[Sequence[Series]], int, tuple[int, ...]]) -> Results:
    """The task has the experiment's curves under each rival, the repeats that are wanted, and a seed."""
    curves, repeats, seed = task
    rng, scenarios = np.random.default_rng(seed), particles.scenarios
    readers = sources(particles, curves, rng)
    first = np.vstack([reader.draw(rng) for reader in readers])
    log_ratios = [_log_ratios(readers, first, scenarios)]
    for _ in range(1, repeats):
        if any(len(posterior.space.fresh_prior.sd) for posterior in particles.posteriors):
            readers = sources(particles, curves, rng)
        log_ratios.append(_log_ratios(readers, np.vstack([r.draw(rng) for r in readers]), scenarios))

    # A particle has one subject's deviations, and a cohort's result would need those of each.
    count = min(curves[0][0].subjects, _MOST_SUBJECTS)
    has_scale = not any(map(_has_free_scale, particles.posteriors, curves))
    reweights = has_scale and count == 1
    # The linear value sees no doubt between models, so that is judged by the cohort's mean and spread.
    averages = has_scale and count > 1 and len(readers) > 1
    if not reweights:
        log_ratios = [np.full_like(log_ratios[0], _LEAST_LOG_RATIO)] * repeats

    scale = noise_scale(readers)
    scaled = np.nan_to_num(scale(first), posinf=0, neginf=0)
    if averages:
        scaled, spreads = _over_a_cohort(readers, scale, scaled, count, rng)
    scaled -= scaled.mean(axis=0)
    lead, name = _lead(curves[0], scaled)
    leading = np.nan_to_num(first[scenarios][:, lead].mean(axis=1))
    components = _principal(scaled, rng)
    if averages:
        components = np.hstack([components, _principal(spreads, rng)[:, :_SPREAD_COMPONENTS]])
    # A result that neither reweights nor is regressed on is judged by the linear value alone.
    regression = regression_information(particles, components * (reweights or averages))
    return Results(log_ratios, components[scenarios], leading, name, regression)


def _over_a_cohort(
    readers: Sequence[SimulatedReadings | Revealed],
    scale: NoiseScale,
    first: Floats,
    count: int,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """[particle, reading] each, from the `first` subject's scaled readings and those of the others: their
    mean, and the logarithm of their variance, centred. Both are in the widths of their own noise."""
    total, squares = np.zeros((2, *first.shape))
    noisy = [reader for reader in readers if isinstance(reader, SimulatedReadings)]
    for _ in range(1, count):
        drawn = np.vstack([reader.of_another_subject(rng).draw(rng) for reader in noisy])
        offsets = np.nan_to_num(scale(drawn), posinf=0, neginf=0) - first
        total += offsets
        squares += offsets**2
    variances = (squares - total**2 / count) / (count - 1)
    # The logarithm of a normal sample's variance has a variance of about 2 / (n - 1).
    spreads = np.log(np.clip(variances, _LEAST_VARIANCE, 1e300)) * ((count - 1) / 2) ** 0.5
    return (first + total / count) * count**0.5, spreads - spreads.mean(axis=0)


def _lead(curves: Sequence[Series], scaled: Floats) -> tuple[list[int], str]:
    """The one reading, or all those of one observable, whose mean varies most for its noise; and its name."""
    readings = [(series, time) for series in curves for time in series.times]
    single = int(scaled.var(axis=0).argmax())
    named = {_name(*readings[single]): [single]}
    for observable in dict.fromkeys(series.observable for series in curves):
        if len(own := [k for k, (s, _) in enumerate(readings) if s.observable == observable]) > 1:
            named[f"mean {observable}"] = own
    name = max(named, key=lambda each: scaled[:, named[each]].sum(axis=1).var() / len(named[each]))
    return named[name], name


def _name(series: Series, time: float) -> str:
    if series.noise.distribution == "exact":
        return series.observable
    when = f"at {time:g}" if np.isfinite(time) else "at steady state"
    doses = [f"{name} = {value:g}" for name, value in series.conditions.items() if isinstance(value, float)]
    return f"{series.observable} {when}" + (f" with {doses[-1]}" if len(doses) == 1 else "")


def _has_free_scale(posterior: Posterior, curves: Sequence[Series]) -> bool:
    """Whether the curves have a per-result unknown with bounds and no density, such as a blot's scale.
    Drawing it between those bounds would make the result seem to tell an absolute amount."""
    free = (u for u in posterior.space.of_problem if u.per_result and u.density is None)
    return any(posterior.forward.depends_on(unknown.name, curves) for unknown in free)


def _log_ratios(
    readers: Sequence[SimulatedReadings | Revealed], results: Floats, scenarios: NDArray[np.int64]
) -> Table:
    table = np.hstack([reader.log_likelihoods(results[scenarios]) for reader in readers])
    own = table[np.arange(len(scenarios)), scenarios]
    table -= own[:, None]
    table[~np.isfinite(own)] = 0
    return np.clip(table, _LEAST_LOG_RATIO, -_LEAST_LOG_RATIO).astype(np.float32)


def _principal(centred: Floats, rng: np.random.Generator) -> Floats:
    """The leading components, by a range finder (Halko et al. 2011)."""
    sketch = centred.T @ (centred @ rng.standard_normal((centred.shape[1], _COMPONENTS)))
    basis = np.linalg.qr(sketch)[0]
    projected = centred @ basis
    axes = np.linalg.eigh(projected.T @ projected)[1][:, ::-1]
    return projected @ axes
