"""Answers and goals as sentences and tables, for the commands, the dashboard and Python's reprs alike."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from edentui.terminal import wording
from edentui.terminal.text import counted, estimate_and_interval, number, percent, plain, price
from engine.record.answers import Assessment, Errors, ForecastAnswer, Gain, PlanAnswer
from engine.record.ids import spell_settings
from engine.record.reports import GoalReport

_SCALES = "An error marked ln is that of the natural logarithm, so 0.2 is about 20%."
CURVE_TITLE = "Error to expect, in % of today's"


class AnswerTable(NamedTuple):
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]


Part = str | AnswerTable


def as_text(parts: Sequence[Part]) -> str:
    return "\n\n".join(plain(part) if isinstance(part, str) else _aligned(part) for part in parts)


def _aligned(sheet: AnswerTable) -> str:
    rows = [list(map(plain, row)) for row in (sheet.headings, *sheet.rows)]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = ("  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]).rstrip() for row in rows)
    return "\n".join([plain(sheet.title), *lines])


def gain(found: Gain) -> str:
    models = found["gain_models"]
    doubt = "" if models is None else f", doubt between models {wording.change(models)}"
    return wording.changes(found["gain"], found["gain_pred"]) + doubt


def headline(found: Assessment) -> str:
    return f"{counted(len(found['experiments']), 'experiment')} for {price(found['price'])}: {gain(found)}."


def goal(name: str, report: GoalReport) -> str:
    if report["error"] is None:
        return f"{name}: " + ("only a beaten model has it" if report["met"] else "it cannot be computed yet")
    verdict = "met" if report["met"] else "not met"
    verdict += " until the fit converges" * report.get("provisional", False)
    return f"{name}: error {number(report['error'])}, goal {number(report['goal'])}, {verdict}"


def of_assessment(found: Assessment) -> list[Part]:
    return [headline(found), *_purchases(found, "Experiments"), *precision(found), *found["notes"]]


def of_plan(found: PlanAnswer) -> list[Part]:
    return [
        " ".join([headline(found), *found["verdict"]]),
        *_purchases(found, "Likely purchases, the most telling first"),
        *precision(found),
        *_curve(found),
        *found["notes"],
    ]


def of_forecast(found: ForecastAnswer) -> list[Part]:
    sheets: list[Part] = []
    for name, centres in found["predictions"].items():
        headings = ["Time", name, "From", "To"]
        rows = [
            [number(time, 6), *estimate_and_interval(centre, *ends)]
            for time, centre, ends in zip(found["time"], centres, found["interval90"][name], strict=True)
        ]
        if subjects := found.get("subject_interval90"):
            headings += ["New subject from", "To"]
            rows = [[*row, *map(number, ends)] for row, ends in zip(rows, subjects[name], strict=True)]
        sheets.append(AnswerTable(f"{name}, with its 90% interval", headings, rows))
    return [*sheets, *found["notes"]]


def precision(found: Assessment) -> list[Part]:
    titles: Mapping[str, Errors] = {
        f"Errors in {name} (probability {percent(own['probability'])})": own
        for name, own in found.get("models", {}).items()
    } or {"Errors": found}
    parts: list[Part] = [_errors(title, own, found["log_scale"]) for title, own in titles.items()]
    rows = [
        (
            name,
            *map(number, (own["error"], own["error_after"], own["goal"])),
            "yes" if own["met_after"] else "no",
        )
        for name, own in found["goals"].items()
    ]
    parts += [_SCALES] * bool(found["log_scale"])
    return parts + [AnswerTable("Goals", ("Of", "Now", "After", "Goal", "Met"), rows)] * bool(rows)


def _errors(title: str, errors: Errors, log_scale: Sequence[str]) -> AnswerTable:
    rows = [
        (
            name,
            "ln" if name in log_scale else "",
            number(now),
            number(errors["error_after"][name]),
            number(errors["error_typical"][name]),
            "open" if (alone := errors["standard_error"][name]) is None else number(alone),
        )
        for name, now in errors["error_now"].items()
    ]
    return AnswerTable(title, ("Unknown", "", "Now", "After", "Typically", "From these alone"), rows)


def _purchases(found: Assessment, title: str) -> list[Part]:
    rows = [(e["id"], price(e["price"]), spell_settings(e.get("settings", {}))) for e in found["experiments"]]
    width = 3 if any(row[2] for row in rows) else 2
    return [
        AnswerTable(title, ("Experiment", "Price", "Settings")[:width], [row[:width] for row in rows])
    ] * bool(rows)


def curves(found: PlanAnswer) -> dict[str, list[float]]:
    """For each point of the curve, the root of the share that is left, in per cent."""
    gains: dict[str, list[float | None]] = {
        "parameters": [point["gain"] for point in found["curve"]],
        "predictions": [point["gain_pred"] for point in found["curve"]],
        "choice of model": [point["gain_models"] for point in found["curve"]],
    }
    return {
        name: [100 * math.sqrt(max(1 - (share or 0), 0)) for share in own]
        for name, own in gains.items()
        if None not in own
    }


def _curve(found: PlanAnswer) -> list[Part]:
    errors = curves(found)
    rows = [
        (price(point["price"]), str(len(point["experiments"])), *(number(own[k]) for own in errors.values()))
        for k, point in enumerate(found["curve"])
    ]
    return [AnswerTable(CURVE_TITLE, ("Money", "Experiments", *map(str.capitalize, errors)), rows)] * (
        len(rows) > 1
    )
