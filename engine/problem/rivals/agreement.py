"""Rivals must be asked the same questions: their evidence is of the same readings, and they share a menu."""

from collections.abc import Mapping, Sequence
from typing import Any

from engine.errors import InputError
from engine.problem.observation import DataSet, Series
from engine.problem.problem import Problem


def check_agreement(problems: Mapping[str, Problem]) -> None:
    (first, one), *others = problems.items()
    for name, other in others:
        check_same_readings({first: one.data, name: other.data})
        for what, facts in ("experiment", _menu), ("prediction", _predictions), ("set-up of", _setups):
            if (key := _first_difference(facts(one), facts(other))) is not None:
                raise InputError(
                    f"{first!r} and {name!r} differ in the {what} {key!r}. Rivals must have the same prices, "
                    "settings, readings and kinds of noise; only how they explain them may differ."
                )
    units = {problem.time_unit: name for name, problem in problems.items() if problem.time_unit}
    if len(units) > 1:
        stated = " and ".join(f"{name!r} in {unit}" for unit, name in units.items())
        raise InputError(f"rivals must keep time in one unit, but there is {stated}.")


def check_same_readings(data: Mapping[str, Sequence[DataSet]]) -> None:
    """`data` are by model."""
    (first, one), *others = (
        (name, {each.name: _readings(each) for each in own}) for name, own in data.items()
    )
    for name, other in others:
        if (key := _first_difference(one, other)) is not None:
            raise InputError(
                f"{first!r} and {name!r} do not read the data {key!r} alike, so they cannot be compared. "
                "Each column must be an observable of every model, or be ignored."
            )


def _first_difference(one: Mapping[str, Any], other: Mapping[str, Any]) -> str | None:
    return next((key for key in {**one, **other} if one.get(key) != other.get(key)), None)


def _question(series: Series) -> tuple[Any, ...]:
    """A count's probability and a density cannot be compared, so the kind of noise is part of it."""
    noise = series.noise
    kind = noise.kind.is_count, noise.distribution == "exact", noise.individuals, noise.floor
    return series.perturbation, series.observable, series.times.tobytes(), kind


def _readings(data: DataSet) -> list[Any]:
    parts = ((_question(m.series), m.values.tobytes(), m.censored.tobytes()) for m in data.measured)
    return sorted(parts, key=repr)


def _menu(problem: Problem) -> dict[str, Any]:
    return {
        key: (e.price, e.price_formula, e.free, e.sweep, e.subjects, list(map(_question, e.series)))
        for key, e in problem.experiments.items()
    }


def _predictions(problem: Problem) -> dict[str, Any]:
    return {each.name: [_question(series)[:3] for series in each.series] for each in problem.predictions}


def _setups(problem: Problem) -> dict[str, Any]:
    return dict(problem.setup_prices)
