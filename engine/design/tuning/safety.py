"""Which experiments break a constraint, and for what share of the members."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engine.arrays import Floats
from engine.design.situation import Rival
from engine.model.expr import symbols_in
from engine.model.protocol import INPUT, Protocol
from engine.problem.menu import find_experiment
from engine.problem.observation import Series
from engine.problem.problem import Constraint, Experiment, Problem
from engine.record.ids import base_id
from engine.solve.runs import Accuracy
from engine.solve.simulator import Request, Simulator

WATCHED_MEMBERS = 1_000  # more would move the 5% point of a margin by less than the members' own error
WATCHED_TIMES = 600  # evenly spread; the worst moment is then looked at more closely
# The fit's tolerances were chosen for its readings, and a limit may be on a state of quite another size.
ACCURACY = Accuracy(rtol=1e-5, atol=1e-9, relative=True)
_AFTER_A_STEP = np.geomspace(1e-4, 0.05, 10)  # shares of the whole time, where a dose has its peak
_TOWARDS_REST = np.geomspace(1e-4, 1e6, 200)  # for a steady state, whose time scale nobody has stated
_MOST_STEPS_FOLLOWED = 200
# A dose may peak after the last reading. So many members look for that, at these multiples of the whole time.
_SCOUTS, _AFTER_THE_END = 32, np.r_[0, np.geomspace(0.01, 100, 60)]
_RECOVERED = 0.1  # of a margin's fall: with less, it is a plateau and the solver's noise
_CLOSER_LOOKS, _CLOSEST_MEMBERS, _TIMES_IN_A_LOOK = 2, 48, 12
_FAILED = -1e6  # the margin of a member that cannot be solved: nobody can vouch for it


@dataclass(frozen=True, eq=False)
class ModelMembers:
    """One model's members, as vectors of its problem's unknowns, and the model's probability."""

    problem: Problem
    vectors: Floats
    probability: float = 1.0

    @cached_property
    def horizons(self) -> dict[str, float]:
        """By perturbation, the last time at which any assay may read it, short of the steady state."""
        horizons: dict[str, float] = {}
        for experiment in self.problem.experiments.values():
            windows = [each.upper for each in experiment.free if each.kind == "times" and not each.values]
            for series in experiment.series:
                last = series.times.max(initial=max(windows, default=0.0), where=np.isfinite(series.times))
                horizons[series.perturbation] = max(horizons.get(series.perturbation, 0.0), last)
        return horizons

    def watched_times(self, series: Series, constraint: Constraint, count: int) -> Floats:
        """Even times, both sides of each step, and a closer run after it."""
        protocol = series.protocol.placed()
        timings = [time for step in protocol.timed for time in (step.at, step.at + step.over)]
        steps = [*(step.time for step in protocol.steps), *(time.value for time in timings if time.is_number)]
        read = series.times[np.isfinite(series.times)]
        horizon = self.horizons.get(series.perturbation, 0.0)
        start, end = protocol.start, max(protocol.start, horizon, constraint.until or 0.0, *steps, *read)
        onsets = np.unique([start, *steps])
        following = onsets[:_MOST_STEPS_FOLLOWED, None] + (end - start) * _AFTER_A_STEP
        parts = [
            np.linspace(start, end, count),
            onsets,
            np.nextafter(onsets, np.inf),
            following[following < end],
        ]
        if len(read) < len(series.times):
            parts += [start + _TOWARDS_REST, np.array([np.inf])]
        elif constraint.until is None and any(change.kind == "add" for change in protocol.all_changes):
            parts.append(self._until_the_peak(series, constraint, end + (end - start) * _AFTER_THE_END))
        return np.unique(np.concatenate(parts))

    def _until_the_peak(self, series: Series, constraint: Constraint, times: Floats) -> Floats:
        """Those of the later times that cover a dose's peak, which comes whether or not it is read.

        What only grows, such as a culture, has no peak: that ends with the experiment.
        """
        if times[-1] == times[0]:
            return times[:0]
        request, scouts = Request(series.protocol, constraint.margin, times), self.vectors[:_SCOUTS]
        plan = self._simulator([series]).plan([request], scouts.shape[1])
        margins = without_failures(plan.solve(scouts, ACCURACY).values)
        least = margins.min(axis=1)
        fall = margins[:, 0] - least
        has_peak = (fall > 0) & (margins[:, -1] - least > _RECOVERED * fall)
        # Other members may peak later than any of the scouts.
        return times[times <= 2 * times[margins.argmin(axis=1)[has_peak]].max(initial=-np.inf)]

    def margins(self, experiment: Experiment, count: int = WATCHED_TIMES) -> dict[str, Floats]:
        """For each constraint that binds the experiment, each member's least margin over time."""
        lanes = lanes_of(experiment)
        constraints = self.problem.constraints
        least: dict[str, Floats] = {}
        simulator = self._simulator(lanes)
        for series in lanes:
            for constraint in (each for each in constraints if binds(each, series.protocol)):
                own = self._least(simulator, series, constraint, count)
                least[constraint.name] = np.minimum(least.get(constraint.name, np.inf), own)
        return least

    def _simulator(self, lanes: Sequence[Series]) -> Simulator:
        # Alone, a protocol's numbers would be written into the kernel. With the menu's, all share one.
        protocols = list(dict.fromkeys([*self._menu_protocols, *(series.protocol for series in lanes)]))
        if len(protocols) == len(self._menu_protocols):
            return self._menu_simulator
        return self._new_simulator(protocols)

    @cached_property
    def _menu_protocols(self) -> list[Protocol]:
        return list(dict.fromkeys(self.problem.perturbations.values()))

    @cached_property
    def _menu_simulator(self) -> Simulator:
        return self._new_simulator(self._menu_protocols)

    def _new_simulator(self, protocols: Sequence[Protocol]) -> Simulator:
        problem = self.problem
        margins = [each.margin for each in problem.constraints]
        return Simulator(problem.model, [unknown.name for unknown in problem.unknowns], protocols, margins)

    def _least(self, simulator: Simulator, series: Series, constraint: Constraint, count: int) -> Floats:
        def solve(times: Floats, vectors: Floats) -> Floats:
            plan = simulator.plan([Request(series.protocol, constraint.margin, times)], vectors.shape[1])
            return without_failures(plan.solve(vectors, ACCURACY).values)

        times = self.watched_times(series, constraint, count)
        margins = solve(times, self.vectors)
        least = margins.min(axis=1)
        # A peak between two times can only matter for the members that just pass.
        close = np.argsort(np.where(least < 0, np.inf, least), kind="stable")[:_CLOSEST_MEMBERS]
        margins, times = margins[close][:, np.isfinite(times)], times[np.isfinite(times)]
        for _ in range(_CLOSER_LOOKS):
            worst = np.unique(margins.argmin(axis=1))
            before, after = times[np.maximum(worst - 1, 0)], times[np.minimum(worst + 1, len(times) - 1)]
            times = np.unique(np.linspace(before, after, _TIMES_IN_A_LOOK))
            margins = solve(times, self.vectors[close])
            least[close] = np.minimum(least[close], margins.min(axis=1))
        return least


def members_of(rivals: Sequence[Rival]) -> list[ModelMembers]:
    """None at all where there are no constraints."""
    if not risks_of(rival.posterior.problem for rival in rivals):
        return []
    return [
        ModelMembers(
            rival.posterior.problem,
            rival.posterior.space.for_new_experiments(rival.belief.members[:WATCHED_MEMBERS]),
            rival.probability / sum(each.probability for each in rivals),
        )
        for rival in rivals
    ]


def lanes_of(experiment: Experiment) -> list[Series]:
    """A series for each protocol that is carried out. A revealed parameter has none."""
    return list({series.protocol: series for series in experiment.series if series.perturbation}.values())


def binds(constraint: Constraint, protocol: Protocol) -> bool:
    """A constraint on a `vary` name says nothing of perturbations that lack it."""
    wanted = {name for name in symbols_in([constraint.margin]) if name.startswith(INPUT)}
    return wanted <= {INPUT + name for name, _ in protocol.inputs}


def without_failures(margins: Floats) -> Floats:
    return np.clip(np.nan_to_num(margins, nan=_FAILED), _FAILED, -_FAILED)


def margin_at_risk(margins: Sequence[Floats], probabilities: Sequence[float], risk: float) -> Floats:
    """The margin that all but the share `risk` of the members keep. Each model's members are the last axis.

    Of n exchangeable members, a new one falls below the k-th lowest with probability k / (n + 1), as in
    conformal prediction. That is what is held to `risk`, and not the members' own share, (k - 1) / n.
    """
    pooled = np.concatenate(margins, axis=-1)
    pairs = zip(margins, probabilities, strict=True)
    weights = np.concatenate([np.full(each.shape[-1], p / (each.shape[-1] + 1)) for each, p in pairs])
    order = np.argsort(pooled, axis=-1)
    place = np.maximum((np.cumsum(weights[order], axis=-1) <= risk + 1e-12).sum(axis=-1) - 1, 0)
    return np.take_along_axis(pooled, np.take_along_axis(order, place[..., None], -1), -1)[..., 0]


@dataclass(frozen=True)
class Verdict:
    """One constraint on one experiment. It is kept if `margin` is not negative."""

    name: str
    margin: float
    share: float  # of the members, that break it
    risk: float

    def describe(self) -> str:
        return (
            f"the constraint '{self.name}' is broken for {self.share:.1%} of the members, "
            f"and the risk of that must be under {self.risk:.1%}"
        )


def verdicts(
    models: Sequence[ModelMembers], experiment: Experiment, count: int = WATCHED_TIMES, tuned: bool = False
) -> list[Verdict]:
    """A model that lacks a constraint keeps it."""
    risks = risks_to_aim_at(models) if tuned else risks_of(model.problem for model in models)
    if not risks:
        return []
    name, settings = base_id(experiment.id), experiment.settings
    found = [model.margins(find_experiment(model.problem, name, settings), count) for model in models]
    probabilities, judged = [model.probability for model in models], []
    for name, risk in risks.items():
        if any(name in each for each in found):
            pairs = zip(found, models, strict=True)
            margins = [each.get(name, np.full(len(model.vectors), -_FAILED)) for each, model in pairs]
            share = float(np.dot(probabilities, [np.mean(each < 0) for each in margins]))
            judged.append(Verdict(name, float(margin_at_risk(margins, probabilities, risk)), share, risk))
    return judged


def broken(
    models: Sequence[ModelMembers], experiment: Experiment, count: int = WATCHED_TIMES
) -> list[Verdict]:
    return [verdict for verdict in verdicts(models, experiment, count) if verdict.margin < 0]


def risks_of(problems: Iterable[Problem]) -> dict[str, float]:
    return {constraint.name: constraint.risk for problem in problems for constraint in problem.constraints}


def risks_to_aim_at(models: Sequence[ModelMembers]) -> dict[str, float]:
    """One standard error under each. A search moves towards wherever its members happen to be too kind."""
    count = sum(len(model.vectors) for model in models)
    risks = risks_of(model.problem for model in models)
    return {name: risk - (risk * (1 - risk) / count) ** 0.5 for name, risk in risks.items()}
