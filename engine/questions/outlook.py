"""What sets of experiments would leave of each error, by the criterion that the search uses."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from engine.arrays import Floats
from engine.design.criteria.aim import ENTROPY, MODEL, PARAM, PRED, shares
from engine.design.criteria.coordinates import lasting_unknowns
from engine.design.criteria.criterion import PRED_ROW, Change
from engine.design.criteria.gains import GainErrors, Gains, expected_gains, gain_errors
from engine.design.criteria.simulated import SimulatedCriterion
from engine.design.criteria.valuation import Valuation
from engine.design.situation import Rival
from engine.problem.problem import Experiment
from engine.questions.precision import error_unit, is_prediction, owner_of, revealed_by, stated_errors
from engine.record.answers import Gain
from engine.record.reports import GoalReport

_FINE_ENOUGH = 0.01  # the Monte Carlo error of a gain
_MOST_SAMPLES = 8
_CHEAP = 128  # a model that is afforded so many scenarios is quick to solve
_MEMBERS_DROPPED = 0.01  # for each further sample, so that others become its scenarios


class Outlook:
    """Move k is `experiments[k]`. All errors allow for the results that the valuation takes as given."""

    def __init__(
        self,
        valuation: Valuation,
        experiments: Sequence[Experiment],
        repeats: Sequence[int] | None = None,
        criterion: SimulatedCriterion | None = None,
    ) -> None:
        self.valuation, self.experiments = valuation, list(experiments)
        self.criterion = criterion or valuation.simulated(experiments, repeats)
        self._samples = [self.criterion]
        self.at_stake = self.criterion.losses_now.sum(axis=(1, 2)) != 0

    def gains(self, sets: Sequence[Change]) -> Gains:
        found = [expected_gains(sample, sets) for sample in self._samples]
        return Gains(
            removed=np.mean([each.removed for each in found], axis=0),
            now=found[0].now,
            after=np.mean([shares(each.after, each.now) for each in found], axis=0) * found[0].now,
        )

    def gain_errors(self, sets: Sequence[Change]) -> GainErrors:
        found = [gain_errors(sample, sets) for sample in self._samples]
        of_scenarios = np.linalg.norm([each.of_scenarios for each in found], axis=0) / len(found)
        return GainErrors(of_scenarios, np.mean([each.lasting for each in found], axis=0))

    def sharpen(self, moves: Change) -> None:
        """Simulates further truths and results while the gains of this set are rough, if that is cheap."""
        if self.criterion.scenario_count < _CHEAP:
            return
        valuation, rough = self.valuation, gain_errors(self.criterion, [moves]).of_scenarios[:ENTROPY].max()
        for number in range(len(self._samples), min(math.ceil((rough / _FINE_ENOUGH) ** 2), _MOST_SAMPLES)):
            rivals = [_thinned(rival, number * _MEMBERS_DROPPED) for rival in valuation.rivals]
            other = Valuation(
                rivals, valuation.aim, (*valuation.seed, number), valuation.executor, valuation.given
            )
            self._samples.append(other.simulated(self.experiments, simulated_repeats(self.criterion)))

    def gain(self, gains: Gains, place: int) -> Gain:
        removed = gains.removed[:, place].tolist()
        return Gain(
            gain=removed[PARAM],
            gain_pred=removed[PRED] if self.at_stake[PRED] else None,
            gain_models=removed[MODEL] if self.at_stake[MODEL] else None,
        )

    def errors_after(self, gains: Gains, place: int, moves: Change, rival: int = 0) -> dict[str, float]:
        """For the set at this place of the `gains`, which has these moves."""
        own = self.valuation.quantities.rivals == rival
        errors = stated_errors(self.valuation.rivals[rival], gains.after[place, own])
        known = revealed_by([*self.valuation.given, *(self.experiments[move] for move in moves)])
        return {name: 0.0 if name in known else error for name, error in errors.items()}

    def typical_shares(self, moves: Change, rival: int) -> dict[str, float]:
        """By unknown, the median of the error after these moves over its root mean square."""
        own, variances = self.valuation.quantities.rivals == rival, []
        for sample in self._samples:
            of_scenarios = sample.particles.rivals[sample.particles.scenarios]
            variances.append(sample.errors([moves])[0, : len(own)][np.ix_(own, of_scenarios == rival)])
        pooled = np.hstack(variances)
        roots = np.sqrt(shares(np.median(pooled, axis=1), pooled.mean(axis=1))).tolist()
        unknowns = lasting_unknowns(self.valuation.rivals[rival].posterior)
        return {unknown.name: root for unknown, root in zip(unknowns, roots, strict=True)}


def _thinned(rival: Rival, share: float) -> Rival:
    belief, kept = rival.belief, slice(int(share * len(rival.belief.members)), None)
    lineage = belief.lineage and replace(belief.lineage, chains=belief.lineage.chains[kept])
    return replace(rival, belief=replace(belief, members=belief.members[kept], lineage=lineage))


class GoalErrors:
    """The errors [set, goal] to expect of the goals in `names`: those that have any error to lose.

    A criterion has one row for all predictions, so each prediction with a goal gets a criterion of its own.
    """

    def __init__(self, outlook: Outlook, reports: Mapping[str, GoalReport]) -> None:
        valuation, self._criterion = outlook.valuation, outlook.criterion
        unknowns = [(r, unknown) for r in valuation.rivals for unknown in lasting_unknowns(r.posterior)]
        columns = {
            unknown.name: (column, error_unit(unknown))
            for column, (rival, unknown) in enumerate(unknowns)
            if unknown.name in reports and rival is owner_of(unknown.name, valuation.rivals)
        }
        self._columns = [column for column, _ in columns.values()]
        self._units = np.array([unit for _, unit in columns.values()])
        errors = {name: report["error"] for name, report in reports.items()}
        predicted = {name: e for name, e in errors.items() if e and is_prediction(name, valuation.rivals)}
        self._predictions = [(_criterion_for(name, outlook), error) for name, error in predicted.items()]
        self._given = [len(outlook.experiments) + k for k in range(len(valuation.given))]
        self.names = [*columns, *predicted]

    def expected(self, sets: Sequence[Change]) -> Floats:
        errors = [np.sqrt(expected_gains(self._criterion, sets).after[:, self._columns]) * self._units]
        for criterion, now in self._predictions:
            removed = expected_gains(criterion, [[*each, *self._given] for each in sets]).removed[PRED]
            errors.append(now * np.sqrt(np.maximum(1 - removed, 0))[:, None])
        return np.hstack(errors)

    def smooth(self, sets: Sequence[Change]) -> Floats:
        """The same by the linear value alone, which is quicker and has no Monte Carlo noise."""
        variances = self._criterion.matched.errors([(), *sets])[:, self._columns]
        scenarios = np.maximum(np.count_nonzero(variances[0], axis=1), 1)  # those of the goal's own model
        errors = [np.sqrt(variances[1:].sum(axis=2) / scenarios) * self._units]
        for criterion, now in self._predictions:
            left = criterion.matched.errors([(), *([*each, *self._given] for each in sets)])[:, PRED_ROW]
            errors.append(now * np.sqrt(shares(left[1:].mean(axis=1), left[0].mean()))[:, None])
        return np.hstack(errors)


def simulated_repeats(criterion: SimulatedCriterion) -> list[int]:
    return [len(results.log_ratios) for results in criterion.results]


def _criterion_for(prediction: str, outlook: Outlook) -> SimulatedCriterion:
    """What is given comes last among its moves, so that its shares are of the error as it was fitted."""
    valuation, repeats = outlook.valuation, simulated_repeats(outlook.criterion)
    aim = replace(valuation.aim, targets=None, predictions={prediction: 1.0})
    alone = Valuation(valuation.rivals, aim, valuation.seed, valuation.executor)
    return alone.simulated([*outlook.experiments, *valuation.given], [*repeats, *[1] * len(valuation.given)])
