"""The simulated lab and its scorer: the only code that knows the truth."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from engine.arrays import Floats
from engine.errors import InputError, SolveError
from engine.model.expr import Expr
from engine.model.lower import lower
from engine.problem.campaign import Campaign
from engine.problem.observation import DataSet, Noise, Series
from engine.problem.problem import Experiment, Unknown
from engine.problem.readings import Readings
from engine.problem.readouts import summands
from engine.problem.results import to_data_set
from engine.problem.scores import error_scale, prediction_variance, summarise_curve
from engine.record.reports import Band, Scores, Summary
from engine.solve.reference import solve_reference
from engine.solve.runs import Accuracy

TIGHT = Accuracy(rtol=1e-10, atol=1e-13, max_steps=2_000_000)
_RESULT_LOG10_SD = 0.3  # a per-result unknown varies about twofold
_BASES = {"log": math.e, "log10": 10.0}


class SimulatedLab:
    """A result depends only on the seed, the experiment and how often it has been bought.

    So two policies that buy the same experiment get the same readings, and so does a restarted run.
    """

    def __init__(self, campaign: Campaign, seed: int) -> None:
        if campaign.simulated is None:
            raise InputError(f"{campaign.path} has no [simulated_lab].")
        self._problem, self._simulated, self._seed = campaign.problem, campaign.simulated, seed
        self._path = campaign.path

    def check(self) -> None:
        """Refuses a truth under which the start data or the predictions cannot be simulated."""
        try:
            self.start_data()
            _ = self._true_aims
        except SolveError as error:
            raise InputError(f"{self._path}: simulated_lab.truth: {error}") from None

    def start_data(self) -> list[DataSet]:
        return [
            to_data_set(self._problem, free, self.run(free, 0), free.id) for free in self._simulated.start
        ]

    def run(self, experiment: Experiment, purchase_number: int) -> Readings:
        label = f"{self._seed} {purchase_number} {experiment.id}".encode()
        rng = np.random.default_rng(int.from_bytes(hashlib.sha256(label).digest()))
        truth = dict(self._simulated.truth)
        for unknown in self._problem.unknowns:
            if unknown.per_result:
                truth[unknown.name] = _varied(unknown, truth[unknown.name], rng)
        curves = experiment.series
        if curves[0].noise.distribution == "count":
            values = self._counts(curves, truth, rng)
        elif curves[0].noise.distribution == "exact":
            values = [np.full(len(series.times), truth[series.observable]) for series in curves]
        else:
            values = self._measurements(curves, truth, rng)
        return _as_readings(curves, values)

    def score(self, summary: Summary, names: Sequence[str], members: Floats, predicted: Floats) -> Scores:
        """`members` is [member, name] and `predicted` is [some members, reading], on the natural scale."""
        estimate = summary["estimate"]
        d_param = self._d_param({name: np.array([value]) for name, value in estimate.items()})
        of_members = self._d_param(dict(zip(names, members.T, strict=True)))
        scores = Scores(
            d_param=float(d_param[0]), d_pred=None, members_param=_band(of_members), members_pred=None
        )
        if self._problem.predictions:
            scores["d_pred"] = float(self._d_pred(self._reported(summary))[0])
            scores["members_pred"] = _band(self._d_pred(self._aims(predicted)))
        return scores

    def _measurements(
        self, curves: Sequence[Series], truth: Mapping[str, float], rng: np.random.Generator
    ) -> list[Floats]:
        # A PEtab noise formula may hold states, so levels are simulated like any formula.
        parts = [(s, formula) for s in curves for formula in (s.formula, s.noise.absolute, s.noise.relative)]
        solved = self._solve(parts, truth)
        return [_noisy(s.noise, *solved[3 * index : 3 * index + 3], rng) for index, s in enumerate(curves)]

    def _counts(
        self, curves: Sequence[Series], truth: Mapping[str, float], rng: np.random.Generator
    ) -> list[Floats]:
        from engine.markov.counts import draw_counts

        chain, values = self._simulated.chain, {**self._simulated.chain_values, **truth}
        assert chain is not None
        lanes = {series.perturbation: series for series in curves}
        drawn = {
            lane: draw_counts(chain, values, series.protocol, series.times, series.noise.individuals, rng)
            for lane, series in lanes.items()
        }
        cells = [np.isin(chain.states, summands(series.formula)) for series in curves]
        return [drawn[s.perturbation] @ cell.astype(float) for s, cell in zip(curves, cells, strict=True)]

    def _solve(self, parts: Sequence[tuple[Series, Expr]], truth: Mapping[str, float]) -> list[Floats]:
        """Each formula at the times of its series."""
        by_protocol = defaultdict(list)
        for series, formula in parts:
            if not formula.is_number:
                by_protocol[series.protocol].append((series, formula))
        found = {}
        for own in by_protocol.values():
            found |= dict(zip(own, self._integrate(own, truth), strict=True))
        return [found.get(part, np.full(len(part[0].times), part[1].value)) for part in parts]

    def _integrate(self, parts: Sequence[tuple[Series, Expr]], truth: Mapping[str, float]) -> list[Floats]:
        """By the reference solver, so that the data owe nothing to the solver that fits them."""
        protocol, formulas = parts[0][0].protocol, [formula for _, formula in parts]
        system, (schedule,) = lower(self._problem.model, list(truth), [protocol], formulas)
        sizes = [len(series.times) for series, _ in parts]
        times = np.concatenate([series.times for series, _ in parts])
        readouts = np.repeat(np.arange(len(parts)), sizes)
        values, _ = solve_reference(system, schedule, np.array([*truth.values()]), times, readouts, TIGHT)
        for reading in np.flatnonzero(~np.isfinite(values)):
            series = parts[readouts[reading]][0]
            raise SolveError(
                f"The simulated lab cannot compute {series.observable} under '{series.perturbation}': "
                f"with the true values the solve fails, {'there is no steady state, ' * protocol.preequilibrate}"
                f"or the value at time {times[reading]:g} is not a number."
            )
        return np.split(values, np.cumsum(sizes)[:-1])

    def _d_param(self, values: Mapping[str, Floats]) -> Floats:
        errors = []
        for unknown in self._problem.unknowns:
            if unknown.name in self._problem.targets:
                value, truth = values[unknown.name], self._simulated.truth[unknown.name]
                errors.append(
                    (np.log10(value / truth) if unknown.log else value - truth) / error_scale(unknown)
                )
        return np.mean(np.square(errors), axis=0)

    def _aims(self, predicted: Floats) -> list[tuple[Noise, Floats]]:
        """What D_pred scores, each as [member, value]: a prediction's summaries, or else its curves."""
        aims, start = [], 0
        for prediction in self._problem.predictions:
            for series in prediction.series:
                curves = predicted[:, start : start + len(series.times)]
                start += len(series.times)
                summaries = [summarise_curve(kind, series.times, curves) for kind in prediction.summaries]
                aims += [(series.noise, aim) for aim in [each[:, None] for each in summaries] or [curves]]
        return aims

    def _reported(self, summary: Summary) -> list[tuple[Noise, Floats]]:
        aims = []
        for prediction in self._problem.predictions:
            report: Mapping[str, Any] = summary["predictions"][prediction.name]
            for series in prediction.series:
                summaries = [[report[kind][series.observable]] for kind in prediction.summaries]
                aims += [
                    (series.noise, np.array([aim], float)) for aim in summaries or [report[series.observable]]
                ]
        return aims

    @cached_property
    def _true_aims(self) -> list[Floats]:
        parts = [(s, s.formula) for prediction in self._problem.predictions for s in prediction.series]
        curves = self._solve(parts, self._simulated.truth)
        return [aim for _, aim in self._aims(np.concatenate([[], *curves])[None])]

    def _d_pred(self, aims: list[tuple[Noise, Floats]]) -> Floats:
        errors = [
            (values - true) ** 2 / prediction_variance(noise, true, self._simulated.truth)
            for (noise, values), true in zip(aims, self._true_aims, strict=True)
        ]
        return np.concatenate(errors, axis=1).mean(axis=1)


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


def _noisy(
    noise: Noise, true: Floats, absolute: Floats, relative: Floats, rng: np.random.Generator
) -> Floats:
    """NaN, which is a missing reading, where log-normal noise meets a value that is not positive."""
    scatter = (rng.laplace if noise.distribution == "laplace" else rng.normal)(size=len(true))
    if noise.scale == "linear":
        values = true + scatter * np.hypot(absolute, relative * true)
    else:
        values = true * _BASES[noise.scale] ** (scatter * absolute)
    if noise.floor is not None:
        return np.maximum(values, noise.floor)
    return values if noise.scale == "linear" else np.where(values > 0, values, np.nan)


def _as_readings(curves: Sequence[Series], values: Sequence[Floats]) -> Readings:
    sizes = [len(series.times) for series in curves]
    value = np.concatenate(values)
    columns = (
        np.repeat([series.perturbation for series in curves], sizes),
        np.repeat([series.observable for series in curves], sizes),
        np.concatenate([series.times for series in curves]),
        value,
        np.zeros(len(value), np.int8),
    )
    return Readings(*(column[~np.isnan(value)] for column in columns))


def _band(scores: Floats) -> Band:
    finite = scores[np.isfinite(scores)]
    low, high = np.quantile(finite, [0.05, 0.95])
    return Band(mean=float(finite.mean()), low=float(low), high=float(high))
