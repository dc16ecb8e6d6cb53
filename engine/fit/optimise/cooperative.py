"""Cooperative scatter search (Villaverde et al. 2012): threads that differ, and pool their finds."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine.arrays import Floats
from engine.errors import SolveError
from engine.fit.accuracy import needs_small_states, sufficient_accuracy
from engine.fit.effort import Cost, local_searches, measure_cost, survey_size
from engine.fit.likelihood.views import View
from engine.fit.optimise.objective import Objective
from engine.fit.optimise.scatter import Epoch, Thread, run_epoch, strategies
from engine.fit.optimise.scored import Scored
from engine.fit.posterior import Posterior
from engine.record.reports import FitProgress, Progress
from engine.workers.executor import Work

_MOST_DRAWS = 2_000  # that all fail, before the model counts as unsolvable
_STILL_GOOD, _JUDGED_OPTIMA = 10.0, 8  # in cost over the best; and how many such choose the last accuracy
_KEPT_OPTIMA = 64
_REAL_GAIN = 0.3  # in log-likelihood
_SURVEY_LEADS = 30
_MOST_THREADS = 16
_USUAL_THREADS = 4  # an epoch of more counts as several
_MODE_WINDOW = 12.0  # an optimum further above the best fit holds none of the posterior
_MOST_COUNTED_MODES = 32
_PATH = np.array([0.03, 0.1, 0.22, 0.36, 0.5, 0.61, 0.75, 0.88, 0.96])[:, None]  # uneven, against aliasing


class CooperativeSearch:
    """`known` are points worth starting from, the most promising first.

    An epoch is idle if it finds neither a better fit nor another mode that is about as good. The threads
    double with each epoch, up to a number that the unknowns set: an easy problem is done before it has many,
    and a hard one fills many cores. The number of workers plays no part.
    """

    def __init__(
        self,
        posterior: Posterior,
        known: Floats,
        seed: Sequence[int],
        work: Work,
        *,
        centred: bool,
        view: View = "working",
    ) -> None:
        self._seed, self._work, self._prior = tuple(seed), work, posterior.space.prior
        rng = np.random.default_rng([*seed, 0])
        probes = np.concatenate([known[:4], self._prior.sample(rng, max(1, 4 - len(known)))])
        self._needs_small_states = needs_small_states(posterior)
        posterior = posterior.tuned(sufficient_accuracy(posterior, probes, self._needs_small_states))
        self.objective = Objective(posterior, view, centred=centred, as_stated=not centred)
        population = self._first_population(known, rng)
        best = population.best_distinct(_KEPT_OPTIMA, self._prior.sd)
        self.cost: Cost = measure_cost(self.objective.posterior, best.points[:4])

        count = int(np.clip(known.shape[1] // 4 * 2, 2, _MOST_THREADS))
        self.optima = Scored(known[:0], np.empty(0))
        self._threads = []
        for strategy in strategies(count, known.shape[1], local_searches(self.cost)):
            half = strategy.set_size // 2
            others = rng.choice(len(population.costs), strategy.set_size - half)
            members = best.best(half) + population[others]
            self._threads.append(Thread(strategy, members, np.zeros(len(members.costs)), self.optima))
        self._promising = known[np.isfinite(population.costs[: len(known)])]
        if draws := survey_size(self.cost):
            points = self._prior.sample(rng, draws)
            surveyed = Scored(points, self.objective.cost(points)).best(draws // 8)
            leads = surveyed.best_distinct(_SURVEY_LEADS, self._prior.sd).points
            self._promising = np.concatenate([self._promising[:_SURVEY_LEADS], leads])
        self._fallback, self.modes = best, 0
        self.epochs, self.idle_epochs = 0, 0.0
        self.confirmed = np.False_  # whether several local searches have ended at the best cost

    def _first_population(self, known: Floats, rng: np.random.Generator) -> Scored:
        draws = max(0, 10 * known.shape[1] - 10 * len(known)) + 20
        points = np.concatenate([known, self._prior.sample(rng, draws)])
        population = Scored(points, self.objective.cost(points))
        while not np.isfinite(population.costs).any():
            if len(population.costs) >= _MOST_DRAWS:
                raise SolveError(
                    f"For {len(population.costs)} parameter vectors from the prior, every solve failed. "
                    "Check the bounds, and try the model with `eden simulate`."
                )
            points = self._prior.sample(rng, len(population.costs))
            population += Scored(points, self.objective.cost(points))
        return population

    @property
    def best(self) -> Scored:
        return self.optima if len(self.optima.costs) else self._fallback

    @property
    def seconds_of_work(self) -> float:
        """Counted, not timed."""
        return sum(
            thread.evaluations * self.cost.evaluation + thread.linearisations * self.cost.linearisation
            for thread in self._threads
        )

    def progress(self) -> FitProgress:
        return FitProgress(
            thread_errors=[
                float(t.reference.costs.min(initial=self.best.costs.max()))
                for t in self._threads[: 2**self.epochs]
            ],
            evaluations=sum(thread.evaluations + thread.linearisations for thread in self._threads),
            members=0,
            planned_members=0,
            acceptance=0.0,
        )

    def advance(self, fraction: float, deadline: float = math.inf) -> None:
        """One epoch of the threads, and then the pooling. `deadline` is of `time.time()`."""
        self.epochs += 1
        count = min(len(self._threads), 2**self.epochs)
        share = count * (self._threads[0].strategy.local_searches * 5 // 8)
        promising, self._promising = self._promising[:share], self._promising[share:]
        epochs = [
            Epoch(self._pooled(thread), (*self._seed, self.epochs, k), promising[k::count], deadline)
            for k, thread in enumerate(self._threads[:count])
        ]
        self._threads[:count] = self._work.executor.map(run_epoch, (self.objective,), epochs, threads=True)
        before = self.optima.costs.min(initial=np.inf)
        for thread in self._threads[:count]:
            self.optima += thread.optima
        self.confirmed = np.sum(self.optima.costs < self.optima.costs.min(initial=np.inf) + _REAL_GAIN) >= 3
        self.optima = self._one_for_each_basin(self.optima.best(4 * _KEPT_OPTIMA))
        gained = self.optima.costs.min(initial=np.inf) < before - _REAL_GAIN
        good = self.optima[self.optima.costs < self.optima.costs.min(initial=np.inf) + _MODE_WINDOW]
        modes = self._count_modes(good) if self.objective.centred else 0
        self.idle_epochs = (
            0 if gained or modes > self.modes else self.idle_epochs + max(1, count / _USUAL_THREADS)
        )
        self.modes = modes if gained else max(modes, self.modes)
        # A best fit that is new may only have run out of steps.
        self._promising = np.concatenate([self.optima.points[: int(gained)], self._promising])
        if gained:
            self._choose_accuracy(self.optima.points[:1], self._needs_small_states)
        self._work.report(Progress(phase="fitting", fraction=min(fraction, 1.0), fit=self.progress()))

    def persist(self, patience: float, most_seconds: float, deadline: float = math.inf) -> None:
        """Goes on until so many epochs in a row are idle, or so many counted seconds are spent."""
        while self.idle_epochs < patience and self.seconds_of_work < most_seconds and time.time() < deadline:
            self.advance((self.epochs + 1) / (self.epochs + 1 + patience - self.idle_epochs), deadline)

    def _count_modes(self, optima: Scored) -> int:
        """Optima are one mode unless the line between them rises more than costs swing within a mode."""
        count, size = 0, optima.points.shape[1]
        while len(optima.costs) and count < _MOST_COUNTED_MODES:
            count, best, optima = count + 1, optima.points[0], optima[np.arange(1, len(optima.costs))]
            paths = best + _PATH * (optima.points[:, None] - best)
            heights = self.objective.cost(paths.reshape(-1, size)).reshape(-1, len(_PATH)).max(axis=1)
            optima = optima[heights - optima.costs > 2 + size / 2]
        return count

    def _one_for_each_basin(self, optima: Scored) -> Scored:
        """Searches that end on one valley floor would otherwise crowd out all other optima."""
        points, costs = optima.points, optima.costs
        waiting, kept = np.arange(len(costs)), list[int]()
        while len(waiting) and len(kept) < _KEPT_OPTIMA:
            kept.append(first := waiting[0])
            alike = waiting[1:][costs[waiting[1:]] < costs[first] + _REAL_GAIN]
            between = self.objective.cost(0.6 * points[first] + 0.4 * points[alike])
            waiting = np.setdiff1d(waiting[1:], alike[between < costs[alike] + _REAL_GAIN])
        return optima[np.array(kept, int)]

    def _pooled(self, thread: Thread) -> Thread:
        shared = Scored(self._prior.centre[None], np.array([np.inf]))
        for other in self._threads:
            shared += other.reference
        shared = shared.best_distinct(thread.strategy.set_size // 3, self._prior.sd)
        stuck = np.append(np.zeros(len(shared.costs)), thread.stuck)
        return replace(thread, reference=shared + thread.reference, stuck=stuck, optima=self.optima)

    def conclude(self) -> None:
        """From here on only the surroundings of the best optima are solved, which may need less care."""
        good = self.best.points[self.best.costs <= self.best.costs[0] + _STILL_GOOD]
        self._choose_accuracy(good[:_JUDGED_OPTIMA], False)
        self.cost = measure_cost(self.objective.posterior, self.best.points[:4])

    def _choose_accuracy(self, points: Floats, relative: bool) -> None:
        """Afresh: what the solver's error does near the data has little to do with what it did far away."""
        posterior = self.objective.posterior
        accuracy = sufficient_accuracy(posterior, points, relative)
        if accuracy != posterior.accuracy:
            self.objective = replace(self.objective, posterior=posterior.tuned(accuracy))
            self.optima = self._rescored(self.optima).best(_KEPT_OPTIMA)
            self._threads = [replace(t, reference=self._rescored(t.reference)) for t in self._threads]

    def _rescored(self, scored: Scored) -> Scored:
        return Scored(scored.points, self.objective.cost(scored.points))


def first_guesses(posterior: Posterior) -> Floats:
    """The model's own values, and the middle of the prior."""
    centre = posterior.space.prior.centre[None]
    return np.concatenate([posterior.space.adopt(posterior.forward.model.parameters, centre), centre])
