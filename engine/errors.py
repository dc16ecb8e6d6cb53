"""The errors that users are meant to see."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """The input or request is refused. The message names the cause."""


class SolveError(RuntimeError):
    """A model could not be integrated. The message says when and why."""


class WorkerError(RuntimeError):
    """Workers keep dying, or the cluster is lost. Nothing is wrong with the run itself."""


def nearest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the closest known name, to end an error message with."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    matches = difflib.get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0.4)
    return f" Did you mean '{by_lower_case[matches[0]]}'?" if matches else ""
