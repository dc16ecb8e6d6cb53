"""The value of experiments from simulated results, as in the paper, with reweighting in place of refits.

Each scenario's results reweight all the particles, its own truth among them. A variance taken with weights w
is too small by the share s = Σw² (as that of n equal points is by 1/n), and the linear value fills that in:

    variance = weighted variance of the particles + s · matched linear variance.

With one noisy reading s is near 0 and this is exact. With hundreds of sharp ones s is 1, and it is the
linear value, which is then right unless a distant particle gives the same results: see `_aliased`.
"""

import copy
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from engine.arrays import Bools, Floats, Ints
from engine.design.criteria.aim import shares
from engine.design.criteria.criterion import (
    INFORMATION_ON_ALL,
    INFORMATION_ON_TARGETS,
    Change,
    Criterion,
)
from engine.design.criteria.matched import MatchedCriterion
from engine.design.criteria.particles import Particles
from engine.design.criteria.regression import move_counts
from engine.design.criteria.results import Results, Table

_LOG_WEIGHTS = (-40, 35)  # in single precision, smaller weights' squares are slow and larger ones overflow
_NUMBERS_AT_ONCE = 2**18  # so that the weights stay in the processor's cache
_NEGLIGIBLE = 10  # a log-likelihood so far under the truth's; more results seldom bring it back
_NEIGHBOURS = 6  # tempering lets so many particles count
_ALIAS_MARGIN = 10  # an alias spreads the neighbours this much more than slopes allow
_FEWEST_FOR_INFORMATION = 4  # particles' worth of weight


class SimulatedCriterion(Criterion):
    """`matched` has the same scenarios. Repeats beyond those simulated narrow the errors as it says."""

    def __init__(
        self,
        matched: MatchedCriterion,
        particles: Particles,
        pending: Sequence[Results],
        results: Sequence[Results],
    ) -> None:
        self.aim, self.quantities, self.scenario_count = (
            matched.aim,
            matched.quantities,
            matched.scenario_count,
        )
        self.matched, self.results, self.particles = matched, results, particles
        self._simulated_repeats = np.array([len(each.log_ratios) for each in results])
        # [scenario, particle]: the log-ratios before any move, from the pending results.
        self.base = np.zeros((self.scenario_count, len(particles)), np.float32)
        for each in pending:
            self.base += each.log_ratios[0]
        self.base[particles.kin()] = -np.inf  # the truth is kept apart, and its kin are left out
        have, features = particles.have, particles.features
        self._sizes = features.std(axis=0) + 1e-150
        standard = features / self._sizes
        self._powers = np.hstack([have, standard, standard**2, np.ones((len(have), 1))]).astype(np.float32)
        # The particles are only some of the members, to whose variances the linear value is matched.
        own_spread = ((features**2).sum(axis=0) / have.sum(axis=0)) @ particles.summing
        self._summing = particles.summing * shares(particles.spread, own_spread)
        self._of_rival = np.eye(len(particles.members), dtype=np.float32)[particles.rivals]
        self._rival_has = have[np.searchsorted(particles.rivals, range(len(particles.members)))].astype(float)

    def leaving_out(self, particles: Bools) -> "SimulatedCriterion":
        """With no weight for these, but in the scenarios whose truths they are."""
        other = copy.copy(self)
        other.base = np.where(particles, np.float32(-np.inf), self.base)
        return other

    def errors(self, changes: Sequence[Change], held: Change = (), scenarios: Ints | None = None) -> Floats:
        counts = move_counts(changes, held, len(self.results))
        simulated = np.minimum(counts, self._simulated_repeats)
        whole = self.matched.errors(changes, held, scenarios)
        if np.array_equal(counts, simulated):
            return self._reweighted(counts, whole, scenarios)
        moves = np.arange(len(self.results))
        part = self.matched.errors([np.repeat(moves, row).tolist() for row in simulated], (), scenarios)
        found = self._reweighted(simulated, part, scenarios)
        found[:, :INFORMATION_ON_ALL] *= whole[:, :INFORMATION_ON_ALL] / (
            part[:, :INFORMATION_ON_ALL] + 1e-300
        )
        found[:, INFORMATION_ON_ALL:] += (whole - part)[:, INFORMATION_ON_ALL:]
        return found

    def _reweighted(self, counts: Ints, linear: Floats, scenarios: Ints | None) -> Floats:
        chosen = np.arange(self.scenario_count) if scenarios is None else scenarios
        # With the nearest other particle further than this, in log-likelihood, the linear errors stand.
        horizons = np.maximum(self._alias_reach(linear.transpose(0, 2, 1)), _NEGLIGIBLE)
        found, waiting, size = linear.copy(), [], 0
        everything = np.arange(len(counts)), np.arange(len(chosen))
        cases = self._open_cases(self.base[chosen], 0 * counts[0], *everything, counts, chosen, horizons)
        for case in chain(cases, [None]):
            if case:
                waiting.append(case)
                size += case[2].size
            if waiting and (case is None or size >= _NUMBERS_AT_ONCE):
                sets, places, tables = (np.concatenate(each) for each in zip(*waiting, strict=True))
                truths = self.particles.scenarios[chosen[places]]
                found[sets, :, places] = self._posterior_errors(tables, truths, linear[sets, :, places])
                waiting, size = [], 0
        return found

    def _open_cases(
        self, table: Table, had: Ints, sets: Ints, places: Ints, counts: Ints, chosen: Ints, horizons: Floats
    ) -> Iterator[tuple[Ints, Ints, Table]]:
        """For each set, its scenarios in which other particles still count, and their log-ratios.

        Halving the sets sums what they share only once, and drops a scenario as soon as that rules the
        others out.
        """
        common = counts[sets].min(axis=0)
        if len(added := np.flatnonzero(common > had).tolist()):
            rows = chosen[places]
            for move in added:
                for log_ratios in self.results[move].log_ratios[had[move] : common[move]]:
                    total = log_ratios[rows]
                    table = np.add(total, table, out=total)
            is_open = -table.max(axis=1) < horizons[sets].max(axis=0)[places]
            if not is_open.all():
                table, places = table[is_open], places[is_open]
        if len(sets) == 1:
            yield np.repeat(sets, len(places)), places, table
        elif len(places):
            for half in (sets[: len(sets) // 2], sets[len(sets) // 2 :]):
                yield from self._open_cases(table, common, half, places, counts, chosen, horizons)

    def _alias_reach(self, linear: Floats) -> Floats:
        """For errors [..., row], the 1/β beyond which slopes would allow all of today's spread."""
        weights = self.quantities.weights
        now = self.particles.spread[: len(weights)] @ weights
        return now / (_ALIAS_MARGIN * linear[..., : len(weights)] @ weights + 1e-100)

    def _posterior_errors(self, log_ratios: Table, truths: Ints, linear: Floats) -> Floats:
        """[case, row], for cases that each have a truth, its results' log-ratios and its linear errors."""
        aliased, alias_spread = self._aliased(log_ratios, truths, linear)
        spread, missed, own_weight = self._spread(log_ratios, truths)
        errors = spread + missed * linear
        errors[aliased] = alias_spread + linear[aliased]
        # The information is the log of how much the truth's weight grew, while enough others have any.
        unresolved = np.minimum(_FEWEST_FOR_INFORMATION * own_weight, 1)
        surplus = (1 - unresolved) * (
            np.log(len(self.particles) * own_weight) - linear[:, INFORMATION_ON_ALL]
        )
        for row in (INFORMATION_ON_ALL, INFORMATION_ON_TARGETS):
            errors[:, row] = linear[:, row] + surplus
        return errors

    def _spread(self, log_ratios: Table, truths: Ints) -> tuple[Floats, Floats, Floats]:
        """Overwrites the log-ratios. Gives each row's weighted variance, the Σw² of the particles that
        have that row, and the truth's weight among all."""
        weights = np.exp(np.clip(log_ratios, *_LOG_WEIGHTS, out=log_ratios), out=log_ratios)
        sums = (weights @ self._powers).astype(float)
        mass, first, second = np.split(sums[:, :-1], 3, axis=1)
        have, own, _ = np.split(self._powers[truths, :-1].astype(float), 3, axis=1)
        # Moments about the truth, whose rounding errors vanish with the others' weight.
        mean = (first - mass * own) / (1 + mass)
        square = (second - 2 * own * first + mass * own**2) / (1 + mass)
        variances = np.maximum(square - mean**2, 0) * have * self._sizes**2
        squares = np.square(weights, out=weights) @ self._of_rival @ self._rival_has
        missed = np.ones((len(truths), self.particles.summing.shape[1]))
        missed[:, self.particles.rows] = (1 + squares) / (1 + mass) ** 2
        return variances @ self._summing, missed, 1 / (1 + sums[:, -1])

    def _aliased(self, log_ratios: Table, truths: Ints, linear: Floats) -> tuple[Ints, Floats]:
        """The cases whose results, too sharp for any other particle, would fit just as well far away.

        Their likelihood is raised to a power β that lets a few particles count. Slopes then allow a variance
        of at most 1/β times the linear one. If those few are spread far wider, that spread is what is left.
        """
        most, weights = self._alias_reach(linear), self.quantities.weights
        nearest = -log_ratios.max(axis=1)
        cases = np.flatnonzero((nearest > 1) & (nearest < most))
        if not len(cases) or len(self.particles) <= 2 * _NEIGHBOURS:
            return cases[:0], linear[:0]
        suspects = log_ratios[cases]
        reach = -np.partition(suspects, -_NEIGHBOURS, axis=1)[:, -_NEIGHBOURS]
        spread = self._spread(suspects / reach[:, None], truths[cases])[0]
        far = spread[:, : len(weights)] @ weights > _ALIAS_MARGIN * reach * (
            linear[cases, : len(weights)] @ weights
        )
        return cases[far], spread[far]
