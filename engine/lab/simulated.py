"""Running experiments in silico."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import special

from engine.arrays import Floats
from engine.errors import InputError, SolveError
from engine.lab.scorer import Scorer
from engine.lab.truth import true_values
from engine.model.expr import evaluate
from engine.noise.kind import Expected
from engine.problem.binding import to_data_set
from engine.problem.campaign import Campaign
from engine.problem.menu import find_experiment
from engine.problem.observation import DataSet, Series
from engine.problem.problem import Experiment, Problem, Unknown
from engine.problem.readings import Readings
from engine.problem.readouts import summands
from engine.problem.scores import error_scale
from engine.record.reports import Scores, Summary

_RESULT_LOG10_SD = 0.3  # a per-result unknown varies about twofold


class SimulatedLab:
    """A result depends only on the seed, the experiment and how often it has been bought.

    So two policies that buy the same experiment get the same readings, and so does a restarted run.
    """

    def __init__(self, campaign: Campaign, seed: int) -> None:
        if campaign.simulated is None:
            raise InputError(f"{campaign.path} has no [simulated_lab].")
        self._problem, self._simulated, self._seed = campaign.true_problem, campaign.simulated, seed
        self._has_rivals = campaign.rivalry is not None
        self._truth = dict(campaign.simulated.truth)
        for unknown in self._problem.unknowns:
            if unknown.deviation_of and not unknown.per_result and not self._truth[unknown.name]:
                self._truth[unknown.name] = self._random(unknown.name).standard_normal()
        self._path, self._scorer = campaign.path, Scorer(self._problem, self._truth)

    @property
    def problem(self) -> Problem:
        """That of the true model."""
        return self._problem

    def check(self) -> None:
        """Refuses a truth under which the start data or the predictions cannot be simulated."""
        try:
            self.start_data()
            _ = self._scorer.true_aims
        except SolveError as error:
            raise InputError(f"{self._path}: simulated_lab.truth: {error}") from None

    def start_data(self) -> list[DataSet]:
        """As the true model reads them."""
        readings = self.start_readings()
        return [to_data_set(self._problem, e, readings[e.id], e.id) for e in self._simulated.start]

    def start_readings(self) -> dict[str, Readings]:
        return {free.id: self.run(free, 0) for free in self._simulated.start}

    def run(self, experiment: Experiment, purchase_number: int) -> Readings:
        if self._has_rivals and experiment not in self._simulated.start:
            experiment = find_experiment(self._problem, experiment.id, experiment.settings)
        rng = self._random(f"{purchase_number} {experiment.id}")
        truth: dict[str, Any] = dict(self._truth)
        for unknown in self._problem.unknowns:
            if unknown.per_result and not unknown.deviation_of:
                truth[unknown.name] = _varied(unknown, truth[unknown.name], rng)
        for variation in self._problem.variations:
            subjects = experiment.subjects if variation.level == "subject" else None
            truth[variation.deviation_name] = rng.standard_normal(subjects)
        curves = experiment.series
        if curves[0].noise.distribution == "count":
            values = self._counts_by_subject(experiment, truth, rng)
        elif curves[0].noise.distribution == "exact":
            values = [np.full(len(series.times), truth[series.observable]) for series in curves]
        else:
            values = self._measurements(curves, truth, rng)
        return _as_readings(experiment, values)

    def _random(self, label: str) -> np.random.Generator:
        return np.random.default_rng(
            int.from_bytes(hashlib.sha256(f"{self._seed} {label}".encode()).digest())
        )

    def can_score(self, names: Sequence[str]) -> bool:
        """Whether a model with these unknowns has any of the true model's targets."""
        return not set(names).isdisjoint(self._problem.targets)

    def score(self, summary: Summary, names: Sequence[str], members: Floats, predicted: Floats) -> Scores:
        """`members` is [member, name] and `predicted` is [some members, reading], on the natural scale."""
        return self._scorer.score(summary, names, members, predicted)

    def _measurements(
        self, curves: Sequence[Series], truth: Mapping[str, float], rng: np.random.Generator
    ) -> list[Floats]:
        # A PEtab noise formula may hold states, so levels are simulated like any formula.
        parts = [(s, formula) for s in curves for formula in (s.formula, s.noise.absolute, s.noise.relative)]
        solved = iter(true_values(self._problem, truth, parts))
        expected = [Expected(*np.broadcast_arrays(next(solved), next(solved), next(solved))) for _ in curves]
        return [series.noise.kind.draw(each, rng) for series, each in zip(curves, expected, strict=True)]

    def _counts_by_subject(
        self, experiment: Experiment, truth: Mapping[str, Any], rng: np.random.Generator
    ) -> list[Floats]:
        """The chain is drawn apart from the model, so here it is given each subject's own rates."""
        drawn = []
        for subject in range(experiment.subjects):
            own = {name: float(np.resize(value, subject + 1)[-1]) for name, value in truth.items()}
            for variation in self._problem.variations:
                typical = own.get(variation.name, variation.typical or 0.0)
                formula = self._problem.model.as_varied[variation.name]
                own[variation.name] = float(evaluate([formula], own | {variation.name: typical})[0])
            drawn.append(self._counts(experiment.series, own, rng))
        return [np.array(each) for each in zip(*drawn, strict=True)]

    def _counts(
        self, curves: Sequence[Series], truth: Mapping[str, float], rng: np.random.Generator
    ) -> list[Floats]:
        from engine.markov.counts import draw_counts

        chain, values = self._simulated.chain, {**self._simulated.chain_values, **truth}
        assert chain is not None
        lanes = {(series.perturbation, series.protocol): series for series in curves}
        drawn = {
            lane: draw_counts(chain, values, series.protocol, series.times, series.noise.individuals, rng)
            for lane, series in lanes.items()
        }
        cells = [np.isin(chain.states, summands(series.formula)) for series in curves]
        return [
            drawn[s.perturbation, s.protocol] @ cell.astype(float)
            for s, cell in zip(curves, cells, strict=True)
        ]


def _varied(unknown: Unknown, truth: float, rng: np.random.Generator) -> float:
    """A normal draw around the truth on the searched scale, within the bounds."""
    ends = np.array([unknown.lower, truth, unknown.upper])
    low, centre, high = np.log10(ends) if unknown.log else ends
    spread = min(_RESULT_LOG10_SD, (high - low) / 6) if unknown.log else error_scale(unknown) / 10
    if unknown.log and unknown.density and unknown.density.of_log10:
        spread = min(spread, unknown.density.scale)
    below, above = special.ndtr((np.array([low, high]) - centre) / spread)
    value = centre + spread * special.ndtri(rng.uniform(below, above))
    return float(10**value if unknown.log else value)


def _as_readings(experiment: Experiment, values: Sequence[Floats]) -> Readings:
    """`values` are by series: [time], or [subject, time]."""
    curves, subjects = experiment.series, experiment.subjects
    value = np.hstack([np.atleast_2d(each) for each in values]).ravel()
    read, sizes = ~np.isnan(value), [len(series.times) for series in curves]

    def by_reading(by_series: Sequence[Any]) -> Any:
        return np.tile(np.repeat(by_series, sizes), subjects)[read]

    ids = np.arange(1, subjects + 1).astype(str) if subjects > 1 else np.array([""])
    return Readings(
        perturbation=by_reading([series.perturbation for series in curves]),
        observable=by_reading([series.observable for series in curves]),
        time=np.tile(np.concatenate([series.times for series in curves]), subjects)[read],
        value=value[read],
        censored=np.zeros(read.sum(), np.int8),
        conditions={name: by_reading([s.conditions[name] for s in curves]) for name in experiment.sweep},
        subject=np.repeat(ids, sum(sizes))[read],
    )
