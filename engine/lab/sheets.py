"""An approved experiment becomes an order sheet, and a blank table for its result."""

import math
import shlex
import textwrap
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from engine.decimals import format_number
from engine.lab.procedure import in_words, procedure
from engine.model.expr import ZERO
from engine.problem.observation import Noise, Series
from engine.problem.problem import Experiment, Problem
from engine.problem.results import is_reveal
from engine.problem.setting import TIMES
from engine.tables.write import Row, csv_bytes, printable, workbook_bytes

_LISTED_TIMES = 100
_PLATES = [
    "- Or hand in a plate reader's own export, and add --plate MAP. "
    "A batch comes with a plate-map.csv: write",
    "  each order's wells in it (such as A2-A4), and run: eden submit RUN all FILE --plate MAP",
]
_DEVIATIONS = ["- If a setting was not as ordered, say what it was: add --set NAME=VALUE to the command."]


def write_order(
    problem: Problem,
    experiment: Experiment,
    proposal_id: str | int,
    folder: Path,
    risks: Sequence[str] = (),
    batch: Mapping[str, Experiment] | None = None,
) -> list[Path]:
    """Writes order.txt, result.csv and result.xlsx. A file that is there stays: it may be filled in.

    `batch` has the experiments that may go to the lab together, by order. Several get a plate-map.csv.
    """
    lines, table = order_lines(problem, experiment, proposal_id, risks), blank_table(problem, experiment)
    makers = {
        "order.txt": lambda: "".join(f"{line}\n" for line in lines).encode(),
        "result.csv": lambda: csv_bytes(table),
        "result.xlsx": lambda: workbook_bytes({"Result": table, "Order": [[line] for line in lines]}),
    }
    if batch and len(batch) > 1 and not is_reveal(experiment):
        makers["plate-map.csv"] = lambda: csv_bytes(blank_plate_map(batch))
    folder.mkdir(parents=True, exist_ok=True)
    for name, make in makers.items():
        if not (folder / name).exists():
            partial = folder / f".{name}.partial"
            partial.write_bytes(make())
            partial.replace(folder / name)
    return [folder / name for name in makers]


def blank_table(problem: Problem, experiment: Experiment) -> list[Row]:
    """The header, and a row for each time and replicate. Its last column tells whose result it is."""
    if is_reveal(experiment):
        rows: list[Row] = [[s.observable, "", experiment.id] for s in experiment.series for _ in s.times]
        return [["parameter", "value", "experiment"], *rows]
    lanes = _lanes(experiment)
    observables = list(dict.fromkeys(series.observable for series in experiment.series))
    table: list[Row] = [
        [
            "perturbation",
            *(_with_unit(name, problem.units.get(name)) for name in experiment.sweep),
            _with_unit("time", problem.time_unit),
            *(_with_unit(name, problem.units.get(name)) for name in observables),
            "experiment",
        ]
    ]
    for lane, curves in lanes.items():
        by_doses: dict[tuple[Any, ...], Counter[tuple[str, float]]] = defaultdict(Counter)
        for series in curves:
            doses: tuple[Any, ...] = tuple(series.conditions[name] for name in experiment.sweep)
            by_doses[doses].update((series.observable, time) for time in series.times.tolist())
        for doses, counts in by_doses.items():
            times: Counter[float] = Counter()
            for (_, time), count in counts.items():
                times[time] = max(times[time], count)
            cells = [time if math.isfinite(time) else "inf" for time in sorted(times.elements())]
            table += [[lane, *doses, cell, *[""] * len(observables), experiment.id] for cell in cells]
    header, *rows = table if len(lanes) > 1 else [row[1:] for row in table]
    if experiment.subjects == 1:
        return [header, *rows]
    return [["subject", *header], *([str(k + 1), *row] for k in range(experiment.subjects) for row in rows)]


def _with_unit(name: str, unit: str | None) -> str:
    return f"{name} ({unit})" if unit else name


def blank_plate_map(orders: Mapping[str, Experiment]) -> list[Row]:
    """A row for each order, perturbation, dose of a series and subject. The user adds their wells."""
    timed = {order: experiment for order, experiment in orders.items() if not is_reveal(experiment)}
    swept = list(dict.fromkeys(name for experiment in timed.values() for name in experiment.sweep))
    has_cohorts = any(experiment.subjects > 1 for experiment in timed.values())
    table: list[Row] = [["wells", "perturbation", "order", "experiment", *swept, *["subject"] * has_cohorts]]
    for order, experiment in timed.items():
        samples: dict[tuple[Any, ...], None] = {
            (
                each.perturbation,
                *(each.conditions[name] if name in experiment.sweep else "" for name in swept),
            ): None
            for each in experiment.series
        }
        subjects = [str(k + 1) for k in range(experiment.subjects)] if experiment.subjects > 1 else [""]
        for (lane, *doses), subject in product(samples, subjects):
            table.append(["", lane, order, experiment.id, *doses, *[subject] * has_cohorts])
    return [*table, ["", "blank", *[""] * (len(table[0]) - 2)]]


def order_lines(
    problem: Problem, experiment: Experiment, proposal_id: str | int, risks: Sequence[str] = ()
) -> list[str]:
    lines = [f"Order {proposal_id}: {experiment.id}", f"Campaign: {problem.title}", ""]
    lines += textwrap.wrap(experiment.description, 100)
    if problem.time_unit and not is_reveal(experiment):
        lines.append(f"All times are in {problem.time_unit}.")
    for risk in risks:
        lines += ["", *textwrap.wrap(f"WARNING: this was ordered although {risk}.", 100)]
    if not is_reveal(experiment):
        lines += ["", "WHAT TO DO", *_procedure(problem, experiment)]
    lines += ["", "WHAT TO MEASURE", *_measurements(problem, experiment)]
    lines += [
        "",
        "HANDING IT IN",
        "- Fill in result.xlsx or result.csv, in the units of its headings, or else in the model's.",
        "- Leave a failed reading empty. For one past a detection limit, write the limit: <0.1 or >500.",
        "- Add a row for a further replicate. If a sample was taken at another time, write that time.",
        *_DEVIATIONS * bool(experiment.settings.keys() - {TIMES}),
        f"- Then run: eden submit RUN {shlex.quote(experiment.id)} FILE",
        *_PLATES * (not is_reveal(experiment)),
    ]
    return list(map(printable, lines))


def _lanes(experiment: Experiment) -> dict[str, list[Series]]:
    lanes: dict[str, list[Series]] = {}
    for series in experiment.series:
        lanes.setdefault(series.perturbation, []).append(series)
    return lanes


def _procedure(problem: Problem, experiment: Experiment) -> list[str]:
    lines = [
        f"- Set up {name} (build the strain, for example), unless an earlier order has done so. "
        f"That costs {format_number(problem.setup_prices[name])}, once."
        for name in experiment.setups
    ]
    lanes = _lanes(experiment)
    if experiment.subjects > 1:
        lines.append(f"- Do all this for each of {experiment.subjects:,} new subjects, and keep them apart.")
    if experiment.series[0].is_followed:
        lines.append(
            f"- This is for subject {experiment.series[0].subject}. The doses so far are listed too."
        )
    if len(lanes) > 1:
        lines.append(
            f"- Measure these {len(lanes)} side by side, as lanes of one gel, so that they share a scale."
        )
    for number, (name, curves) in enumerate(lanes.items(), start=1):
        lines.append(f"- Lane {number}, {name}:" if len(lanes) > 1 else f"- Perturbation {name}:")
        lines += [f"    {line}" for line in procedure(problem, curves[0], experiment.sweep)]
    return lines


def _measurements(problem: Problem, experiment: Experiment) -> list[str]:
    by_manner: dict[str, dict[str, None]] = {}
    for series in experiment.series:
        when = "directly" if is_reveal(experiment) else _when(series)
        name = _with_unit(series.observable, problem.units.get(series.observable))
        by_manner.setdefault(when + _manner(series), {})[name] = None
    return [f"- {', '.join(names)}: {manner}" for manner, names in by_manner.items()]


def _when(series: Series) -> str:
    times = sorted(set(series.times.tolist()))
    labels = [format_number(time) if math.isfinite(time) else "the steady state" for time in times]
    if len(times) > _LISTED_TIMES:
        return f"at the {len(times):,} times of the blank table, from {labels[0]} to {labels[-1]}"
    if times == [math.inf]:
        return "at the steady state"
    return f"at time{'s' * (len(times) > 1)} {', '.join(labels)}"


def _manner(series: Series) -> str:
    replicates = max(Counter(series.times.tolist()).values())
    return (f", in {replicates} replicates." if replicates > 1 else ".") + _noise(series.noise)


def _noise(noise: Noise) -> str:
    if noise.distribution == "count":
        return f" At each time, count the states of {noise.individuals} fresh individuals."
    if noise.distribution == "binomial":
        return f" Each reading is the number of successes in {noise.individuals:,} trials."
    if noise.kind.is_count:
        return " Each reading is a raw count: a whole number, not scaled or averaged."
    if noise.distribution == "exact":
        return " The value will be taken as exact."
    levels = {"absolute" if noise.scale == "linear" else f"{noise.scale} scale": noise.absolute}
    levels["relative"] = noise.relative
    stated = [f"{in_words(level)} ({kind})" for kind, level in levels.items() if level is not ZERO]
    return f" The design counts on noise of {' and '.join(stated)}."
