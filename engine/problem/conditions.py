"""A perturbation with these values: the one way in which a setting, a dose of a series, a column of a
result or a covariate reaches the model. Each becomes an input of the protocol, so they share a kernel."""

import itertools
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from engine.errors import InputError, nearest
from engine.model.definitions import reachable, resolve
from engine.model.expr import substitute, symbols_in
from engine.model.model import Model
from engine.model.protocol import Change, Protocol, Step, TimedStep, input_symbol
from engine.problem.observation import Series
from engine.problem.problem import Experiment, Problem
from engine.problem.setting import Setting, Values, as_inputs

if TYPE_CHECKING:
    from engine.problem.petab.starts import ConditionStart


class Conditions:
    """What may be given a value under each perturbation, and the series that then results."""

    def __init__(
        self,
        model: Model,
        unknowns: Collection[str],
        varied: Mapping[str, Sequence[Setting]],
        starts: Mapping[str, "ConditionStart"],
    ) -> None:
        self._model, self._unknowns, self._varied, self._starts = model, unknowns, varied, starts

    @classmethod
    def of(cls, problem: Problem) -> "Conditions":
        return cls(
            problem.model, {unknown.name for unknown in problem.unknowns}, problem.varied, problem.starts
        )

    def names(self, perturbation: str) -> list[str]:
        """The perturbation's `vary` names, then the model's known constants and initial values."""
        known = (n for n in self._model.symbols if n in self._model.initial and n not in self._unknowns)
        return list(dict.fromkeys([*(each.name for each in self._varied.get(perturbation, ())), *known]))

    def series(self, series: Series, values: Mapping[str, object]) -> Series:
        """With these values, on top of those that it has."""
        if not values:
            return series
        given = {name: self._checked(series.perturbation, name, value) for name, value in values.items()}
        protocol = self._protocol(series, given)
        return replace(series, protocol=protocol, conditions={**series.conditions, **given})

    def across(self, curves: Sequence[Series], sweep: Mapping[str, Sequence[float]]) -> list[Series]:
        """The curves at each dose of a series, or at each combination of the doses of several."""
        if not sweep:
            return list(curves)
        points = [dict(zip(sweep, doses, strict=True)) for doses in itertools.product(*sweep.values())]
        return [self.series(series, point) for point in points for series in curves]

    def require_all(self, curves: Iterable[Series], remedy: str) -> None:
        """A placeholder must never pass for what was done. In the remedy, {} is the name."""
        for series in curves:
            for setting in self._varied.get(series.perturbation, ()):
                if setting.name not in series.conditions:
                    lack = f"{series.perturbation!r} varies {setting.name!r}, which has no value here."
                    raise InputError(f"{lack} {remedy.replace('{}', setting.name)}")

    def _checked(self, perturbation: str, name: str, value: object) -> float | tuple[float, ...]:
        varied = {setting.name: setting for setting in self._varied.get(perturbation, ())}
        if name not in varied and (name in self._unknowns or name not in self._model.initial):
            cause = "an unknown" if name in self._unknowns else "computed by a rule"
            if name in self._unknowns or name in self._model.rules:
                raise InputError(f"{name!r} is {cause}, so it cannot be given a value.")
            raise InputError(
                f"{name!r} is neither a known quantity of the model nor in the 'vary' of {perturbation!r}."
                f"{nearest(name, self.names(perturbation))}"
            )
        is_profile = name in varied and varied[name].kind == "profile"
        numbers = as_numbers(name, value, varied[name].size if is_profile else 1)
        if not all(map(math.isfinite, numbers)):
            raise InputError(f"{name!r} must be finite.")
        return numbers if is_profile else numbers[0]

    def _protocol(self, series: Series, values: Values) -> Protocol:
        protocol, given = series.protocol, as_inputs(values)
        inputs = dict(protocol.inputs)
        for name in sorted(given.keys() - inputs.keys()):
            inputs[name] = given[name]
            protocol = self._set_by_input(protocol, name, self._starts.get(series.perturbation), inputs)
        protocol = replace(protocol, inputs=tuple(sorted((inputs | given).items())))
        self._model.check(protocol)
        return protocol

    def _set_by_input(
        self, protocol: Protocol, name: str, start: "ConditionStart | None", inputs: Iterable[str]
    ) -> Protocol:
        """The input takes the place of the value that a known quantity starts with."""
        opening = [step for step in protocol.steps if step.time == protocol.start]
        later: list[Step | TimedStep] = [*protocol.steps[len(opening) :], *protocol.timed]
        if _sets(later, name) and name not in self._model.driven:
            raise InputError(
                f"a step of the perturbation sets {name!r}, so one value of it could mean the one before or "
                "the one after. Give the one that you mean a name in the perturbation's 'vary'."
            )
        if start and name in start.in_tables and not _sets([*start.recipe.steps, *later], name):
            # PEtab says when such a value applies, and what else follows it: it goes the way of a `set`.
            changes = start.recipe.changes
            for each in inputs:
                if each in self._model.initial and not _sets([*start.recipe.steps, *later], each):
                    changes = self._with_input(changes, each)
            return start.updated(protocol, changes)
        if _sets(opening, name):
            given = Change(name, "set", input_symbol(name))
            first = Step(protocol.start, tuple(given if c.target == name else c for c in opening[0].changes))
            return replace(protocol, steps=(first, *protocol.steps[1:]))
        return replace(protocol, changes=self._with_input(protocol.changes, name))

    def _with_input(self, changes: Sequence[Change], name: str) -> tuple[Change, ...]:
        changes = [*(c for c in changes if c.target != name), Change(name, "set", input_symbol(name))]
        return tuple(self._following(change, name, changes) for change in changes)

    def _following(self, change: Change, name: str, changes: Sequence[Change]) -> Change:
        """A formula at the start sees the given value, as it sees any number that is set beside it."""
        formula, targets = change.written or change.value, {other.target for other in changes}
        through = {
            each: value
            for each, value in {**self._model.initial, **self._model.rules}.items()
            if value and not value.is_number and each not in targets and each not in self._unknowns
        }
        used = reachable(symbols_in([formula]), through) - {change.target}
        if name not in used:
            return change
        beside = {other.target: other.value for other in changes if other.is_plain}
        meanings = resolve({each: value for each, value in (through | beside).items() if each in used})
        return replace(change, value=substitute([formula], meanings)[0], written=formula)


def _sets(steps: Iterable[Step | TimedStep], name: str) -> bool:
    return any(change.target == name and change.kind == "set" for step in steps for change in step.changes)


def as_numbers(name: str, value: object, count: int) -> tuple[float, ...]:
    numbers: list[Any] = (
        list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    )
    if len(numbers) != count:
        wanted = "one number" if count == 1 else f"{count} numbers"
        raise InputError(f"{name!r} takes {wanted}, not {len(numbers)}.")
    try:
        return tuple(float(each) + 0.0 for each in numbers)
    except (TypeError, ValueError):
        raise InputError(f"{name!r} takes numbers, not {value!r}.") from None


def series_with(problem: Problem, series: Series, values: Values) -> Series:
    """The series with these values on top of those that it has. No `vary` name may be left without one."""
    conditions = Conditions.of(problem)
    series = conditions.series(series, values)
    conditions.require_all([series], "Give it in a column {}, or with --set {}=VALUE ('set' in a campaign).")
    return series


def condition_names(problem: Problem, experiment: Experiment) -> list[str]:
    """The `vary` and `series` names that a column of this experiment's result may have."""
    lanes = dict.fromkeys(series.perturbation for series in experiment.series)
    varied = (setting.name for lane in lanes for setting in problem.varied.get(lane, ()))
    return list(dict.fromkeys([*experiment.sweep, *varied]))
