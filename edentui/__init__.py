"""EDEN+: which experiment to run next."""

import importlib
import importlib.util
import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edentui.api.campaign import Campaign, load_campaign
    from edentui.api.likelihood import load_likelihood
    from edentui.api.markov import load_chain
    from edentui.api.model import load_model
    from edentui.api.progress import show_progress
    from edentui.api.proposal import Proposal
    from edentui.api.run import Run, open_run
    from edentui.api.study import Study
    from engine.errors import InputError, SolveError

__all__ = [
    "Campaign",
    "InputError",
    "Proposal",
    "Run",
    "SolveError",
    "Study",
    "load_campaign",
    "load_chain",
    "load_likelihood",
    "load_model",
    "open_run",
    "show_progress",
]

# Each is imported on first use, so that the command line starts quickly.
_HOMES = {
    "InputError": "engine.errors",
    "SolveError": "engine.errors",
    "load_chain": "edentui.api.markov",
    "load_likelihood": "edentui.api.likelihood",
    "load_model": "edentui.api.model",
    "show_progress": "edentui.api.progress",
    **dict.fromkeys(("Run", "open_run"), "edentui.api.run"),
    **dict.fromkeys(("Campaign", "load_campaign"), "edentui.api.campaign"),
    "Proposal": "edentui.api.proposal",
    "Study": "edentui.api.study",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'edentui' has no attribute '{name}'")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*globals(), *_HOMES]


def _refuse_shadows() -> None:
    for name in ("engine", "campaigns"):
        ours = os.path.realpath(f"{__path__[0]}/../{name}/__init__.py")
        spec = importlib.util.find_spec(name)
        if spec and spec.origin and os.path.realpath(spec.origin) != ours:
            raise ImportError(
                f"{spec.origin} hides the package '{name}' of EDEN+. "
                "Rename it, or run Python with -P to leave the script's folder off the path."
            )


_refuse_shadows()
