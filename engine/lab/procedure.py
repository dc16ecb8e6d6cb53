"""What the lab does under one perturbation, step by step, with each profile as a table."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from engine.decimals import format_number
from engine.model.expr import ZERO, Expr
from engine.model.protocol import INPUT, Change, Protocol
from engine.problem.observation import Series
from engine.problem.problem import Problem
from engine.problem.setting import Setting, tidy
from engine.problem.words import CHANGES
from engine.record.ids import spell_value

_SIGNS = {"add": "+", "sub": "-", "mul": "*", "div": "/", "pow": "^"}


def procedure(problem: Problem, series: Series, sweep: Mapping[str, Sequence[float]]) -> list[str]:
    profiles = [each for each in problem.varied.get(series.perturbation, ()) if each.kind == "profile"]
    # What a table or a series gives stays a name in the steps.
    named = {*sweep, *(name for name, _ in series.protocol.inputs if name.endswith("]"))}
    numbers = tuple((name, value) for name, value in series.protocol.inputs if name not in named)
    protocol = replace(series.protocol, inputs=numbers).written_out()
    lines = [
        f"Do all this once for each value of {name}: {spell_value(doses)}." for name, doses in sweep.items()
    ]
    lines += [f"{number}. {step}" for number, step in enumerate(_steps(protocol), start=1)]
    for profile in profiles:
        lines += _table(profile, np.ravel(series.conditions[profile.name]).tolist())
    return lines


def _steps(protocol: Protocol) -> list[str]:
    steps = [f"From the very start: {first}."] if (first := _changes(protocol.changes)) else []
    if protocol.preequilibrate:
        steps.append("Wait until the system is at its steady state.")
    unchanged = "" if protocol.all_changes else " Change nothing."
    steps.append(f"Start the clock at time {format_number(protocol.start)}.{unchanged}")
    timed: list[tuple[float, str]] = []
    for step in protocol.steps:
        order = "after" if protocol.read_after_steps or step.time == protocol.start else "before"
        if changes := _changes(step.changes):
            sample = f"Take any sample of that time {order} this."
            timed.append((step.time, f"At time {format_number(step.time)}: {changes}. {sample}"))
    for each in protocol.timed:
        when, evenly = f"At time {in_words(each.at)}", ""
        if each.over is not ZERO:
            when, evenly = (
                f"From time {in_words(each.at)} to {in_words(each.at + each.over)}",
                ", at an even rate",
            )
        time = each.at.value if each.at.is_number else math.inf
        timed.append((time, f"{when}: {_changes(each.changes)}{evenly}."))
    return steps + [text for _, text in sorted(timed, key=lambda pair: pair[0])]


def _changes(changes: Sequence[Change]) -> str:
    shown = (change for change in changes if not change.value.name.startswith(f"{INPUT}{change.target}["))
    return "; ".join(CHANGES[change.kind].format(change.target, in_words(change.value)) for change in shown)


def _table(profile: Setting, values: Sequence[float]) -> list[str]:
    starts = [*map(format_number, profile.at)]
    rows = [
        ("from", "until", profile.name),
        *zip(starts, [*starts[1:], "the end"], map(format_number, values), strict=True),
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = ["    " + "  ".join(map(str.rjust, row, widths)) for row in rows]
    return [f"Meanwhile, set {profile.name} as follows:", *table]


def in_words(formula: Expr, nested: bool = False) -> str:
    if formula.is_number:
        return format_number(tidy(formula.value))
    if not formula.args:
        return formula.name.replace(INPUT, "this run's ").lstrip("@")
    if formula.op in _SIGNS:
        text = f" {_SIGNS[formula.op]} ".join(in_words(part, nested=True) for part in formula.args)
        return f"({text})" if nested else text
    return f"{'-' if formula.op == 'neg' else formula.op}({', '.join(map(in_words, formula.args))})"
