"""result.json and version_space.csv."""

from __future__ import annotations

import csv
import io
import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from engine.errors import InputError
from engine.record.events import Fitted
from engine.record.reports import Summary
from engine.record.run import RESULT, RunDirectory
from engine.record.state import Purchase, RunState

if TYPE_CHECKING:
    from engine.arrays import Floats

_BEHIND = "A new fit is due: the estimates do not yet allow for the latest change to the run."


def result_of(run: RunDirectory, state: RunState, fit: Fitted | None = None) -> dict[str, Any]:
    """As of this fit, or else the latest."""
    if fit is None and not state.fits:
        raise InputError(f"{run.path} has no result yet: its first fit is not done.")
    behind = [_BEHIND] if fit is None and state.fit_due else []
    fit = fit or state.fits[-1]
    summary = run.summary(fit)
    charged = [p for p in state.purchases if p.status == "done" or (p.status != "pending" and p.cost)]
    result = {
        **fit_results(summary),
        "predictions": summary["predictions"],
        "prediction_interval90": summary["prediction_interval90"],
        "experiments": [_entry(purchase) for purchase in charged],
        "spent": state.spent,
        **(
            {"scores": {"d_param": fit.scores["d_param"], "d_pred": fit.scores["d_pred"]}}
            if fit.scores
            else {}
        ),
        "budget": state.budget,
        "seed": state.settings.seed,
        "notes": [*behind, *summary["notes"], *run.why_idle(state)],
        "stop": run.stop(state),
        **({"goals": summary["goals"]} if "goals" in summary else {}),
    }
    return strict(result)


def fit_results(summary: Summary) -> dict[str, Any]:
    """What result.json and `eden fit --json` share."""
    keys = ("estimate", "interval90", "best_fit", "nllh", "diagnostics", "log_evidence", "log_evidence_error")
    lists = ("undetermined", "misfits", "outliers")
    found = {**{key: summary.get(key) for key in keys}, **{key: summary.get(key, []) for key in lists}}
    if "subjects" in summary:
        found["subjects"] = {name: each["estimate"] for name, each in summary["subjects"].items()}
        found["interval90_by_subject"] = {
            name: each["interval90"] for name, each in summary["subjects"].items()
        }
        found["subject_interval90"] = summary["subject_interval90"]
    optional = ("spreads", "models", "decision", "units")
    return found | {key: value for key, value in summary.items() if key in optional}


def strict(value: Any) -> Any:
    """JSON has no NaN or Infinity, so they become null."""
    return json.loads(json.dumps(value), parse_constant=lambda _: None)


def _entry(purchase: Purchase) -> dict[str, Any]:
    lost = {} if purchase.status == "done" else {"status": purchase.status}
    settings = {"settings": purchase.settings} if purchase.settings else {}
    return {"id": purchase.experiment, "price": purchase.cost, **lost, **settings}


def write_result(run: RunDirectory, result: dict[str, Any]) -> None:
    run.folder.write(RESULT, json.dumps(result, indent=2).encode() + b"\n")


def write_version_space(run: RunDirectory, names: Sequence[str], members: Floats) -> None:
    from pydantic import TypeAdapter

    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(names)
    # Its JSON spells numbers exactly, several times as fast as Python does, and a row is CSV in brackets.
    rows = TypeAdapter(list[list[float]]).dump_json(members.tolist())[2:-2].replace(b"],[", b"\n")
    run.folder.write("version_space.csv", header.getvalue().encode() + rows + b"\n")
