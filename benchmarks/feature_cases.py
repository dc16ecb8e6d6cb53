"""Campaigns that grow in one respect each, for `features`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from benchmarks import cohorts, plates
from benchmarks.cohorts import Study
from engine.tables.write import csv_bytes

CHAIN = "A' = -u * k1 * A; B' = u * k1 * A - k2 * B; A = 10; B = 0; k1 = 0.6; k2 = 0.2; u = 1"


@dataclass(frozen=True)
class Case:
    study: Study
    experiment: str  # of which `result` is handed in
    result: str
    observable: str = "B"
    profiled: str | None = "k1"
    options: dict[str, Any] = field(default_factory=dict)  # of `tell`
    members: int = 500
    rounds: int = 0  # the run is lengthened to so many, by repeating its records


def chain(doses: int = 10, readings: int = 10, vary: str = "", **rest: Any) -> Case:
    times, rng = np.linspace(20 / readings, 20, readings), np.random.default_rng(1)
    values = 15 * (np.exp(-0.2 * times) - np.exp(-0.6 * times)) + 0.1 * rng.standard_normal(readings)
    lines = [
        "budget = 400",
        'parameters."k?".bounds = [0.01, 10]',
        "noise.absolute = 0.1",
        'assays.course = { price = 100, observe = ["B"], times = { start = 2, stop = 20, step = 2 } }',
        "perturbations.plain = {}",
        *(f"perturbations.dose{n} = {{ price = {n % 7}, set.A = {1 + n / doses} }}" for n in range(doses)),
        vary,
    ]
    result = "time,B\n" + "\n".join(f"{t},{y}" for t, y in zip(times, values, strict=True))
    return Case(Study(CHAIN, "\n".join(lines), {}), "plain/course", result, **rest)


def settings(count: int) -> Case:
    """A profile of so many values."""
    at = np.linspace(0, 20, count, endpoint=False).tolist()
    return chain(vary=f"perturbations.tuned = {{ price = 0, vary.u = {{ bounds = [0.2, 3], at = {at} }} }}")


def rivals(count: int) -> Case:
    """They differ a little in one known number, so all stay in the running."""
    case = chain()
    models = [f'models.m{n} = {{ file = "model.ant", known.u = {1 + n / count} }}' for n in range(count)]
    text = "\n".join([case.study.campaign, *models])
    return Case(Study(CHAIN, "", {"campaign.toml": text}), case.experiment, case.result)


def subjects(count: int) -> Case:
    times = f"times = {cohorts.TIMES.tolist()}"
    menu = f"""budget = 400
perturbations.oral = {{ price = 0, steps = [{{ at = 0, add.gut = {cohorts.DOSE} }}] }}
assays.cohort = {{ price = 100, observe = ["plasma"], subjects = 4, repeat = 4, {times} }}
"""
    study = cohorts.warfarin(count, len(cohorts.TIMES), seed=1)
    values = cohorts.oral(*np.array([*cohorts.TYPICAL.values()]), cohorts.TIMES)
    rows = [f"new,{t},{y}" for t, y in zip(cohorts.TIMES, values, strict=True)]
    study = Study(study.model, menu + study.campaign, study.files)
    return Case(study, "oral/cohort", "\n".join(["subject,time,plasma", *rows]), "plasma", profiled=None)


def wells(count: int) -> Case:
    """Each is read 25 times."""
    hours, names = np.arange(1, 26.0), plates.WELLS[:count]
    growth = 1 / (1 + 49 * np.exp(-0.6 * hours))[:, None]
    values = growth + np.hypot(0.01, 0.05 * growth) * np.random.default_rng(1).normal(size=(25, count))
    rows = [["Time [h]", *names], *np.column_stack([hours, values]).tolist()]
    campaign = """budget = 400
time_unit = "h"
parameters.r.bounds = [0.1, 2]
noise = { absolute = 0.01, relative = 0.05 }
perturbations.wild_type = {}
assays.plate = { price = 100, observe = ["N"], times = { start = 1, stop = 25, step = 1 }, repeat = 4 }
"""
    options = {"plate": dict.fromkeys(names, "wild_type")}
    study = Study(plates.MODEL, campaign, {})
    return Case(study, "wild_type/plate", csv_bytes(rows).decode(), "N", "r", options)


# What grows -> its small size, and the case of a size.
FEATURES: dict[str, tuple[int, Callable[[int], Case]]] = {
    "members": (1_000, lambda size: chain(members=size)),
    "readings": (1_000, lambda size: chain(readings=size)),
    "experiments": (200, lambda size: chain(doses=size)),
    "rivals": (2, rivals),
    "settings": (4, settings),
    "subjects": (30, subjects),
    "wells": (38, wells),
    "rounds": (50, lambda size: chain(rounds=size)),
}
