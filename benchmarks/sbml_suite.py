"""The SBML test suite, through the public `simulate` and through the reference solver."""

import csv
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from engine.arrays import Floats
from engine.errors import InputError, SolveError
from engine.model.load import load_model
from engine.model.lower import lower
from engine.model.protocol import Protocol
from engine.solve.reference import solve_reference
from engine.solve.runs import Accuracy

SUITE = Path(__file__).parents[2] / "shared" / "data" / "sbml-test-suite"
ACCURACY = Accuracy(rtol=1e-9, atol=1e-12, relative=True)
Simulate = Callable[[Path, Floats, list[str]], Floats]


def by_default_path(path: Path, times: Floats, observe: list[str]) -> Floats:
    import edentui

    return edentui.load_model(path).simulate(times, observe, rtol=ACCURACY.rtol)


def by_reference(path: Path, times: Floats, observe: list[str]) -> Floats:
    model = load_model(path)
    system, (schedule,) = lower(model, [], [Protocol()], [model.formula(text) for text in observe])
    readouts = np.tile(np.arange(len(observe)), len(times))
    values, failed_at = solve_reference(system, schedule, [], times.repeat(len(observe)), readouts, ACCURACY)
    if not np.isnan(failed_at):
        raise SolveError(f"the solve failed at time {failed_at:g}")
    return values.reshape(len(times), len(observe))


def cases(suite: Path) -> dict[str, str]:
    """Each case's number, with `solve` or `solve-or-refuse`."""
    with (suite / "index.tsv").open() as index:
        return {row["case"]: row["expect"] for row in csv.DictReader(index, delimiter="\t")}


def outcome(folder: Path, simulate: Simulate) -> str:
    """One of right, wrong, refused and failed."""
    lines = (line.partition(":") for line in (folder / "settings.txt").read_text().splitlines())
    settings = {key: value.replace(",", " ").split() for key, _, value in lines}
    start, duration, steps, absolute, relative = (
        float(settings[key][0]) for key in ("start", "duration", "steps", "absolute", "relative")
    )
    listed = set(settings["amount"] + settings["concentration"])
    expected = np.loadtxt(folder / "results.csv", delimiter=",", skiprows=1, ndmin=2)[:, 1:]
    observe = [
        f"{'amount' if name in settings['amount'] else 'concentration'}({name})" if name in listed else name
        for name in settings["variables"]
    ]
    try:
        values = simulate(folder / "model.xml", start + duration * np.arange(steps + 1) / steps, observe)
    except InputError:
        return "refused"
    except SolveError:
        return "failed"
    return "right" if np.allclose(values, expected, relative, absolute, equal_nan=True) else "wrong"


def _row(title: str, expect: str, names: Sequence[str], simulate: Simulate) -> str:
    outcomes = {name: outcome(SUITE / name, simulate) for name in names}
    counts = Counter(outcomes.values())
    allowed = ("right",) if expect == "solve" else ("right", "refused")
    missed = " ".join(name for name, result in outcomes.items() if result not in allowed)
    target = "99% right, none wrong" if expect == "solve" else "none wrong"
    figures = " | ".join(str(counts[key]) for key in ("right", "refused", "failed", "wrong"))
    return f"| {title} | {len(names)} `{expect}` | {figures} | {target} | {missed or 'none'} |"


def measure(quick: bool) -> str:
    chosen = list(cases(SUITE).items())[:: 10 if quick else 1]
    rows = [
        _row(title, expect, [name for name, kind in chosen if kind == expect], simulate)
        for title, simulate in (("Default", by_default_path), ("Reference", by_reference))
        for expect in ("solve", "solve-or-refuse")
    ]
    return "\n".join(
        [
            "## SBML test suite\n",
            f"Every {'tenth ' * quick}case of our part of the suite, at rtol {ACCURACY.rtol:g} "
            "and no atol. A case is right if all its values are within its own tolerances.\n",
            "| Path | Cases | Right | Refused | Failed | Wrong | Target | Missed |",
            "|---|---|---|---|---|---|---|---|",
            *rows,
        ]
    )
