"""Format 1, read as the present format. Whoever changes what a run stores extends this file.

Nothing that a format 1 run holds is ever rewritten. Its records and stored files are brought up to date in
memory as they are read, so watching it needs no right to write, and a kill finds nothing half converted. The
only write is `RunDirectory.mark_format`, before the first new record joins the old ones.

A stored file does not say which format it has, but the record that names it does. So an old record's
names get a prefix here, such as `belief-1:`, which picks the upgrade of the file's content, if it needs one.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

from engine.record.events import SOLE_MODEL

Stored = dict[str, Any]


def upgraded_record(kind: str, record: Stored) -> Stored:
    """The fields of a version 1 record of this kind. A new field with a default needs nothing here."""
    record = dict(record)
    if kind == "Fitted":
        record["summary"] = f"summary-1:{record['summary']}"
        record["beliefs"] = {SOLE_MODEL: f"belief-1:{record.pop('belief')}"}
        record["curves"] = {SOLE_MODEL: f"curves-1:{record['curves']}"}
    if kind == "Proposed" and record["advice"]:
        record["advice"] = f"advice-1:{record['advice']}"
    return record


def file_of(name: str) -> str:
    """Its name in the store."""
    return name.rpartition(":")[2]


def upgraded_content(name: str, content: Any) -> Any:
    """What was read from the file of this name, as the present format would have it."""
    prefix = name.rpartition(":")[0]
    return _UPGRADES[prefix](content) if prefix in _UPGRADES else content


def _advice(advice: Stored) -> Stored:
    """Its tree had no results in it, and rewards from which no error follows."""

    def branch(old: Stored) -> Stored:
        following = list(map(branch, old["children"]))
        outcome = {"level": "any", "reading": "", "low": 0, "high": 0, "chance": 1, "next": following}
        kept = {key: old[key] for key in ("experiment", "price", "visits")}
        return kept | {"left_param": None, "left_pred": None, "outcomes": [outcome] if following else []}

    if tree := advice["tree"]:
        return advice | {"tree": tree | {"leaders": list(map(branch, tree["leaders"]))}}
    return advice


def _belief(arrays: Stored) -> Stored:
    """Its `weights` were those of modes. The members were drawn in those proportions, so they weigh alike."""
    import numpy as np

    accuracy, *_ = json.loads(str(arrays["rest"]))
    count = len(arrays["members"])
    return {
        **{name: arrays[name] for name in ("names", "members", "optima")},
        "weights": np.full(count, 1 / count),
        "about": np.array(json.dumps({"accuracy": accuracy})),
    }


_UPGRADES: dict[str, Callable[[Stored], Stored]] = {
    "advice-1": _advice,
    "belief-1": _belief,
}
