"""A run's directory. Reading it needs no solver, and NumPy only for arrays."""

from __future__ import annotations

import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict

from engine.errors import InputError
from engine.record.events import Fitted
from engine.record.folder import Folder
from engine.record.journal import Journal
from engine.record.lock import Engine, find_engine
from engine.record.migration import file_of, upgraded_content
from engine.record.reports import Advice, Option, Progress, StopReport, Summary
from engine.record.state import Proposal, Purchase, RunState

if TYPE_CHECKING:
    from engine.arrays import Floats
    from engine.record.curves import Curve

FORMAT = 2
MARKER = "run.json"
RESULT = "result.json"
LOG = "engine.log"
ENDINGS = ("finished", "stopped", "failed")
# A fit's curves cover all the data so far, so all fits' would grow with the square of the rounds. Only the
# latest are shown. A few more stay for whoever read the journal a moment ago.
_FITS_WITH_CURVES = 3


class MenuItem(TypedDict):
    id: str
    description: str
    price: float  # without any set-up price
    settings: NotRequired[list[str]]  # the names of those that must be chosen


@dataclass(frozen=True)
class Snapshot:
    state: RunState
    status: str  # the state's phase, or "interrupted"
    engine: Engine | None
    progress: Progress | None = None  # of the fit or search under way


class RunDirectory:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        try:
            self.folder = Folder(self.path)
            version = json.loads(self.folder.read(MARKER))["format"]
            newer = version > FORMAT
        except (FileNotFoundError, NotADirectoryError):
            raise InputError(f"{path} is not a run's directory. `eden list` shows the runs here.") from None
        except PermissionError:
            raise InputError(f"{path} cannot be read: permission denied.") from None
        except InputError:
            raise
        except (ValueError, TypeError, KeyError, RecursionError):
            raise InputError(f"{self.path / MARKER} is damaged: it does not give the run's format.") from None
        if newer:
            raise InputError(
                f"{path} has format {version}, from a newer EDEN+; this one reads up to format {FORMAT}. "
                "Upgrade to open it. Nothing was changed."
            )
        self.format: int = version
        self._last_advice: tuple[str, Advice] | None = None

    def mark_format(self) -> None:
        """Before a record is added, so that an earlier release refuses the run and leaves it alone."""
        if self.format < FORMAT:
            write_marker(self.folder)
            self.format = FORMAT

    def journal(self) -> Journal:
        return Journal(self.folder)

    def state(self) -> RunState:
        return self.journal().state

    def engine(self) -> Engine | None:
        return find_engine(self.folder)[0]

    def snapshot(self, journal: Journal | None = None) -> Snapshot:
        """How the run stands. Given a journal, only its new records are read."""
        journal = journal or self.journal()
        # In this order, an engine that ends the run and leaves in between is not taken for a dead one.
        engine, cut_short = find_engine(self.folder)
        journal.catch_up()
        state = journal.state
        interrupted = engine is None and state.phase not in ENDINGS and (cut_short or state.has_work)
        return Snapshot(state, "interrupted" if interrupted else state.phase, engine)

    def summary(self, fit: Fitted) -> Summary:
        return self._json(fit.summary)

    def advice(self, name: str) -> Advice:
        """For the `advice` of a proposal or of a search."""
        last = self._last_advice  # each order of a batch asks for the same
        if last is None or last[0] != name:
            self._last_advice = last = name, self._json(name)
        return last[1]

    def option(self, proposal: Proposal, experiment: str | None = None) -> Option | None:
        """What the search expected of the proposal, or of another experiment that it weighed."""
        if proposal.advice is None:
            return None
        advice, wanted = self.advice(proposal.advice), experiment or proposal.experiment
        return next((o for o in advice["chosen"] + advice["runners_up"] if o["experiment"] == wanted), None)

    def stop(self, state: RunState) -> StopReport | None:
        """Why nothing more is proposed though money is left, for as long as that stands."""
        advice = self._empty_advice(state)
        return advice.get("stop") if advice else None

    def why_idle(self, state: RunState) -> list[str]:
        """That in sentences, or whatever else the search said when it found nothing to propose."""
        advice, stop = self._empty_advice(state), self.stop(state)
        return [*(stop["explanation"] if stop else []), *(advice["notes"] if advice else [])]

    def _empty_advice(self, state: RunState) -> Advice | None:
        last = state.searches[-1] if state.searches and state.exhausted else None
        return self.advice(last.advice) if last and last.advice and not last.offers else None

    def menu(self, state: RunState) -> list[MenuItem]:
        items: list[MenuItem] = self._json(state.menu)
        return [{**item, "price": state.prices.get(item["id"], item["price"])} for item in items]

    def curves(self, fit: Fitted, model: str | None = None) -> list[Curve]:
        """Of this model, or else the leading one. Only the last few fits keep theirs."""
        from engine.record.curves import from_arrays

        return from_arrays(self.arrays(fit.curves[model or fit.leading_model]))

    def drop_old_curves(self, fits: Sequence[Fitted]) -> None:
        """After each fit. Those of format 1 stay, as all its files do."""
        kept = {file_of(name) for fit in fits[-_FITS_WITH_CURVES:] for name in fit.curves.values()}
        for fit in fits[-_FITS_WITH_CURVES - 1 : -_FITS_WITH_CURVES]:
            for name in set(fit.curves.values()) - kept:
                if name == file_of(name):
                    self.folder.remove(f"store/{name}")

    def belief(self, fit: Fitted, model: str | None = None) -> dict[str, Any]:
        """The arrays of this model's belief, or else of the leading one's."""
        return self.arrays(fit.beliefs[model or fit.leading_model])

    def version_space(self, fit: Fitted, model: str | None = None) -> tuple[list[str], Floats]:
        """The unknowns' names as the result has them, and the members' natural values [member, unknown]."""
        belief = self.belief(fit, model)
        if "reported_names" in belief:
            return belief["reported_names"].tolist(), belief["reported_members"]
        return belief["names"].tolist(), belief["members"]

    def readings(self, purchase: Purchase) -> dict[str, Any]:
        """A result's columns: perturbation, observable, time, value and censored."""
        return self.arrays(purchase.readings) if purchase.readings else {}

    def arrays(self, name: str) -> dict[str, Any]:
        import numpy as np

        content = self._load(name)
        try:
            with np.load(io.BytesIO(content), allow_pickle=False) as stored:
                return upgraded_content(name, dict(stored))
        except ValueError:
            raise InputError(
                f"{self.path / 'store' / file_of(name)} is not a file of plain arrays."
            ) from None

    def store_arrays(self, arrays: Mapping[str, Any]) -> str:
        import numpy as np

        content = io.BytesIO()
        np.savez(content, allow_pickle=False, **arrays)
        return self._store(content.getvalue(), "npz")

    def store_json(self, value: Any) -> str:
        return self._store(json.dumps(value, separators=(",", ":")).encode(), "json")

    def _store(self, content: bytes, suffix: str) -> str:
        name = f"{digest(content)}.{suffix}"
        self.folder.write(f"store/{name}", content)
        return name

    def _json(self, name: str) -> Any:
        return upgraded_content(name, json.loads(self._load(name)))

    def _load(self, name: str) -> bytes:
        name = file_of(name)
        try:
            content = self.folder.read(f"store/{name}")
        except FileNotFoundError as error:
            raise InputError(f"{error.filename} is missing. Restore it from a backup.") from None
        if digest(content) != name.partition(".")[0]:
            raise InputError(f"{self.path / 'store' / name} is damaged. Restore it from a backup.")
        return content


def write_marker(folder: Folder) -> None:
    folder.write(MARKER, json.dumps({"format": FORMAT}).encode() + b"\n")


def digest(content: bytes) -> str:
    import hashlib

    return hashlib.sha256(content).hexdigest()[:32]
