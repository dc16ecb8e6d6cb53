"""The one table of what the operator can do. Keys, hints, help and the palette all come from it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from edentui.dashboard import lab, steering
from edentui.dashboard.conversation import Conversation
from edentui.dashboard.models import has_rivals
from edentui.dashboard.pages import PAGES
from edentui.dashboard.view import View
from engine.record.run import ENDINGS


@dataclass(frozen=True)
class Action:
    """`does` is a conversation with the operator and the engine, or else an action of the app."""

    key: str
    title: str
    help: str
    does: Callable[[Conversation], Awaitable[None]] | str
    hint: str = ""  # its word at the foot of the screen
    when: Callable[[View], object] = lambda view: True
    otherwise: str = ""  # what its key answers at other times

    def is_available(self, view: View) -> bool:
        return (isinstance(self.does, str) or view.is_connected) and bool(self.when(view))


def _is_going(view: View) -> bool:
    return view.status not in ENDINGS


def _can_resume(view: View) -> bool:
    return view.status in ("paused", "interrupted", "stopped", "failed")


def _setting(key: str, name: str, help: str, hinted: bool = True) -> Action:
    words = name.replace("_", " ")
    change = partial(steering.change, setting=name)
    return Action(key, words.capitalize(), help, change, words * hinted, lambda v: not v.state.ended, _OVER)


_OVER, _NO_RESULTS = "The run is over.", "No result has come in yet."

# fmt: off
SECTIONS: dict[str, list[Action]] = {
    "The lab": [
        Action("a", "Review", "Approve, replace or reject the proposal", steering.review, "review",
               lambda view: view.state.proposals and view.state.needs_approval, "No proposal is waiting."),
        Action("i", "Hand in", "Hand in a result, with a preview", lab.hand_in, "hand in",
               lambda view: not view.state.simulated, "The simulated lab hands in its own results."),
        Action("f", "Failed", "Record that an order failed", lab.fail, "failed",
               lambda view: view.state.pending and not view.state.simulated, "No order is in the lab."),
        Action("c", "Correct", "Replace a result by a corrected file", lab.correct, "",
               lambda view: view.state.results, _NO_RESULTS),
        Action("R", "Retract", "Take a result out of the fit", lab.retract, "",
               lambda view: view.state.results, _NO_RESULTS),
        Action("S", "Slip", "Overrule the fit on whether a reading is a slip", lab.rule, "",
               lambda view: view.summary, "There is no fit yet."),
        Action("u", "Restore", "Offer a rejected experiment again", steering.restore, "",
               lambda view: view.state.excluded, "No experiment is set aside."),
        Action("B", "Budget", "Change the budget", lab.budget),
        Action("P", "Price", "Change an experiment's price", lab.reprice),
    ],
    "The engine": [
        Action("p", "Pause", "Let the cores go idle", steering.pause, "pause",
               lambda view: _is_going(view) and not _can_resume(view), _OVER),
        Action("p", "Resume", "Go on, restarting the engine if it is gone", steering.resume, "resume",
               _can_resume),
        _setting("h", "horizon", "Change how far the search looks ahead"),
        Action("X", "Stop", "End with a result from the data so far", steering.stop, "stop",
               _is_going, _OVER),
        Action("W", "Work on", "Work on at a fit that has not converged", steering.refine, "",
               lambda view: view.summary, "There is no fit yet."),
        Action("A", "Approval", "Switch approval on or off", steering.toggle_approval, "approval",
               lambda view: view.state.simulated and not view.state.ended,
               "Approval is only switched in a simulated lab, while it runs."),
        _setting("w", "walks", "Change the number of walks"),
        _setting("b", "step_budget", "Change what a planned sequence may cost"),
        _setting("N", "batch", "Change how many orders may be in the lab", hinted=False),
    ],
    "The dashboard": [
        *(Action(str(n), name, help, f"page({name!r})", "",
                 has_rivals if name == "Models" else lambda view: True, "The campaign has no rival models.")
          for n, (name, (help, _)) in enumerate(PAGES.items(), 1)),
        Action("ctrl+p", "Palette", "Search these commands", "command_palette", "palette"),
        Action("question_mark", "Help", "Show the keys and terms", "help", "help"),
        Action("q", "Detach", "Leave, as does ctrl+c; the run goes on", "quit", "detach"),
    ],
}
# fmt: on
ACTIONS = [action for section in SECTIONS.values() for action in section]
