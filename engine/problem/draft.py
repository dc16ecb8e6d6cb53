"""A commented campaign file, drafted from a model's own symbols."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import jinja2

from engine.decimals import format_number
from engine.errors import InputError
from engine.files import CHAIN_SUFFIXES, PETAB_SUFFIXES
from engine.model.expr import symbol
from engine.model.load import load_model
from engine.model.model import Model
from engine.problem.readouts import COLUMN_NAMES

_REACH = 100  # bounds reach this factor either side of the model's value
_TEMPLATE = Path(__file__).with_name("draft.toml.jinja")


def draft_campaign(path: Path, written: str) -> str:
    """The draft for the model at `path`, which the file will know as `written`."""
    suffix = path.suffix.lower()
    drafter = _petab if suffix in PETAB_SUFFIXES else _chain if suffix in CHAIN_SUFFIXES else _equations
    environment = jinja2.Environment(trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True)
    environment.filters.update(toml=_toml, key=_key)
    return environment.from_string(_TEMPLATE.read_text("utf-8")).render(
        title=path.stem, path=written, **drafter(path)
    )


def _equations(path: Path) -> dict[str, object]:
    model = load_model(path)
    values = model.parameters
    states = [name for name in model.variables if name not in model.rules and name not in model.compartments]
    # A parameter that is 0 is most often an input that is switched off.
    wanted = [name for name in values if values[name] != 0] or list(values)
    unknowns = {name: values[name] for name in wanted} or _initial_values(model, states)
    unknowns |= {name: math.nan for name, value in model.initial.items() if value is None}
    if not unknowns:
        raise InputError(f"{path}: the model has no parameter or initial value to learn.")
    observable = [name for name in states or model.variables or model.symbols if name.casefold() != "time"]
    sizes = [abs(value) for value in _initial_values(model, states).values() if value]
    return {
        "kind": "model",
        "parameters": _with_bounds(unknowns),
        "left_out": _with_bounds({name: values[name] for name in values if name not in unknowns}),
        "observe": observable,
        "gain": "day_gain" if {"gain", "sd_gain"} & {*model.symbols} else "gain",
        "gained": [
            name for name in observable if name.isidentifier() and name.casefold() not in COLUMN_NAMES
        ],
        "absolute": _rounded(0.01 * min(sizes, default=1.0)),
        "limit": format_number(_rounded(100 * max(sizes, default=1.0))),
        "constraints": list(model.constraints),
        "parameter": next(iter(unknowns)),
        "state": states[0] if states else None,
    }


def _initial_values(model: Model, states: Iterable[str]) -> dict[str, float]:
    starts = {name: model.initial.get(name) or symbol(name) for name in states}
    return {name: start.value for name, start in starts.items() if start.is_number}


def _with_bounds(values: Mapping[str, float]) -> list[tuple[str, list[float], float]]:
    """Each name with its bounds and its value, which is NaN where the model gives none."""
    rows = []
    for name, value in values.items():
        centre = value if value and math.isfinite(value) else 1.0
        lower = centre / _REACH if value else 0.0
        rows.append((name, sorted(map(_rounded, (lower, centre * _REACH))), value))
    return rows


def _chain(path: Path) -> dict[str, object]:
    from engine.markov.chain import read_chain

    chain = read_chain(path)
    if not chain.continuous:
        raise InputError(f"{path}: a campaign needs a chain in continuous time, with a 'rate' column.")
    if not chain.parameters:
        raise InputError(f"{path}: every rate is a number. Write a name in place of each one to be learned.")
    return {
        "kind": "chain",
        "parameters": _with_bounds(dict.fromkeys(chain.parameters, math.nan)),
        "observe": chain.states,
        "parameter": chain.parameters[0],
    }


def _petab(path: Path) -> dict[str, object]:
    from engine.problem.petab.load import load_petab  # the petab library is slow to import

    petab = load_petab(path)
    problem = petab.problem
    assays: dict[str, tuple[list[float], list[str]]] = {}
    for measured in (measured for data_set in problem.data for measured in data_set.measured):
        series = measured.series
        observable = petab.observables[series.observable]
        times = sorted({time for time in series.times.tolist() if time >= 0})
        if series.observable not in assays or len(times) > len(assays[series.observable][0]):
            open_names = [name for name in observable.placeholders if name not in observable.inherited]
            assays[series.observable] = (times or [10.0], open_names)
    return {
        "kind": "petab",
        "unknowns": len(problem.unknowns),
        "conditions": list(problem.perturbations),
        "assays": assays,
        "observe": problem.model.variables,
        "parameter": next((name for name in problem.targets if name in problem.model.parameters), None),
    }


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")


def _toml(value: str | float | Sequence[str | float]) -> str:
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
    if isinstance(value, int | float):
        return format_number(value)
    return f"[{', '.join(map(_toml, value))}]"


def _key(name: str) -> str:
    return name if name.isascii() and name.isidentifier() else _toml(name)
