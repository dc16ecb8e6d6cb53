"""What surrounds every page: how the run stands, what it waits for, the pages, and the keys."""

from collections.abc import Iterator, Sequence

from rich.style import Style
from rich.text import Text
from textual.widget import Widget

from edentui.dashboard.look import bar, ends_apart, facts, meter
from edentui.dashboard.models import has_rivals
from edentui.dashboard.panel import Panel
from edentui.dashboard.view import View
from edentui.terminal import wording
from edentui.terminal.text import counted, percent, price, safe
from engine.record.models import chance

_STATUS_COLOURS = {
    "fitting": "cyan",
    "designing": "cyan",
    "awaiting_approval": "yellow",
    "awaiting_data": "blue",
    "paused": "magenta",
    "finished": "green",
    "stopped": "white",
    "failed": "red",
    "interrupted": "red",
    "disconnected": "white",
}


def _colour(view: View) -> str:
    return _STATUS_COLOURS[view.status if view.is_connected else "disconnected"]


class Headline(Panel):
    def watches(self, view: View) -> object:
        return view.revision, view.status, view.is_connected, view.progress

    def draw(self, view: View, width: int) -> Text:
        status = (view.status if view.is_connected else "disconnected").replace("_", " ").upper()
        right = Text()
        if progress := view.progress:
            right.append(f"{progress['phase']} ", "dim")
            right.append(meter(progress["fraction"], width // 8, _colour(view)))
            right.append(f" {percent(progress['fraction']):>4}  ")
        right.append(facts(("round", str(view.state.round))))
        right.append("  ").append(f" {status} ", f"bold reverse {_colour(view)}")
        return ends_apart(
            Text.assemble(("EDEN+  ", "bold cyan"), safe(view.state.title, "bold")), right, width
        )


class Purse(Panel):
    def draw(self, view: View, width: int) -> Text:
        state = view.state
        sums = facts(
            ("spent", price(state.spent)),
            ("committed", price(state.committed)),
            ("left", price(state.left)),
            ("budget", price(state.budget)),
        )
        whole = max(state.budget, state.spent + state.committed) or 1
        spent = (state.spent / whole, "━", "red" if state.left < 0 else "green")
        room = max(width - sums.cell_len - 2, 0)
        return Text.assemble(sums, "  ", bar(room, spent, (state.committed / whole, "╌", "yellow")))


class Tabs(Panel):
    """The pages, and beside them as many of the settings as fit."""

    def __init__(self, pages: Sequence[tuple[str, str]]) -> None:
        super().__init__()
        self._pages = pages
        self.current = ""
        self.auto_links = False

    def draw(self, view: View, width: int) -> Text:
        tabs = Text()
        pages = [(key, name) for key, name in self._pages if name != "Models" or has_rivals(view)]
        gap = " " * (sum(len(name) + 4 for _, name in pages) + len(" horizon 100") < width)
        for key, name in pages:
            styles = ("bold reverse",) * 2 if name == self.current else ("cyan", "")
            tabs.append(_pressing(key, Text.assemble((f" {key} ", styles[0]), (name + gap, styles[1]))))
        settings = view.state.settings
        pairs = [
            ("horizon", str(settings.horizon)),
            ("approval", "on" if view.state.needs_approval else "off"),
            ("walks", "auto" if settings.walks is None else f"{settings.walks:,}"),
            ("step budget", "all" if settings.step_budget is None else price(settings.step_budget)),
            ("batch", str(settings.batch)),
            ("policy", settings.policy),
            ("lab", "simulated" if view.state.simulated else "real"),
        ]
        while pairs and tabs.cell_len + facts(*pairs).cell_len >= width:
            pairs.pop()
        return ends_apart(tabs, facts(*pairs), width)


class Banner(Panel):
    def watches(self, view: View) -> object:
        return list(_notices(view))

    def redraw(self, view: View) -> None:
        self.display = any(_notices(view))
        super().redraw(view)

    def draw(self, view: View, width: int) -> Text:
        return Text("\n").join(
            Text.assemble((f" {label} ", f"bold reverse {colour}"), " ", safe(text, colour))
            for label, colour, text in _notices(view)
        )


_DECISIONS = {
    "open": ("MODEL OPEN", "cyan", ""),
    "settled": ("MODEL SETTLED", "green", ""),
    "none": ("NONE OF THESE", "red", ", but does not fit"),
}


def _notices(view: View) -> Iterator[tuple[str, str, str]]:
    if standing := _standing(view):
        yield "›", _colour(view), standing
    decision = view.summary.get("decision") if view.summary else None
    if view.fit and decision and len(view.fit.probabilities) > 1:
        lead = f"{decision['model']} leads with {chance(view.fit.probabilities[decision['model']])}"
        caution = ", but that rests on the priors" * bool(decision["wider_priors"])
        label, colour, words = _DECISIONS[decision["state"]]
        yield label, colour, f"{lead}{words or caution}. See page 8."
    if view.why_idle:
        yield (
            "ENOUGH",
            "yellow",
            f"Nothing is worth buying with the {price(view.state.left)} left. See page 3.",
        )
    if view.state.left < 0:
        yield "OVERRUN", "red", f"The budget is exceeded by {price(-view.state.left)}. B raises it."
    if view.summary and wording.is_unconverged(view.summary):
        yield "NOT CONVERGED", "red", "The intervals are widened, and the proposals are rough. W works on."
    if view.summary and (misfits := view.summary["misfits"]):
        worst = wording.misfit(max(misfits, key=lambda found: found["sigmas"]))
        more = f", and {len(misfits) - 1} more" if len(misfits) > 1 else ""
        yield "MISFIT", "red", f"{worst}{more}. See page 3."
    if view.summary and (outliers := view.summary.get("outliers")):
        more = f", and {len(outliers) - 1} more" if len(outliers) > 1 else ""
        yield "SLIP", "yellow", f"{wording.slip(outliers[-1])}{more}. See page 3."


def _standing(view: View) -> str:
    state = view.state
    if view.trouble:
        return f"The run cannot be read, so this is how it last stood. {view.trouble}"
    if view.is_elsewhere:
        return f"The run is {view.status.replace('_', ' ')} under {view.engine}. Log in there to steer it."
    if view.status == "failed":
        return f"The run failed: {state.failure} Press p to try again."
    if view.status == "interrupted":
        return "The engine is gone, and no result is lost. Press p to resume."
    if view.status == "paused":
        return "Paused: the cores are idle. Press p to resume."
    if view.status in ("finished", "stopped"):
        way_on = "p resumes" if view.status == "stopped" else "B raises the budget"
        where = f"The result is in {view.run.path.absolute().name}/result.json."
        return where if view.why_idle else f"{where} {way_on}."
    if state.stopping:
        return "Stopping, after a last fit to the data so far."
    if state.proposals and state.needs_approval:
        first, *others = state.proposals
        more = f", and {len(others)} more" if others else ""
        return f"Press a to review {first.experiment} for {price(first.price)}{more}."
    if state.pending and not state.simulated:
        return f"{counted(len(state.pending), 'order')} in the lab. Press i to hand in a result."
    return ""


class KeyBar(Widget):
    """Hints that can be clicked. The last few stay, and of the others as many as fit."""

    def __init__(self, hints: Sequence[tuple[str, str]] = (), kept: int = 1) -> None:
        super().__init__()
        self._hints, self._kept = hints, kept
        self.auto_links = False

    def show(self, hints: Sequence[tuple[str, str]]) -> None:
        if hints != self._hints:
            self._hints = hints
            self.refresh()

    def render(self) -> Text:
        gap = Text("  ")
        hints = [
            _pressing(key, Text.assemble((key_name(key), "bold cyan"), " ", safe(label)))
            for key, label in self._hints
        ]
        others, kept = hints[: -self._kept], gap.join(hints[-self._kept :])
        while others and gap.join([*others, kept]).cell_len > self.size.width:
            others.pop()
        return ends_apart(gap.join(others), kept, self.size.width)


def key_name(key: str) -> str:
    return {"question_mark": "?", "escape": "esc"}.get(key, key)


def _pressing(key: str, label: Text) -> Text:
    label.stylize(Style.from_meta({"@click": f"app.simulate_key({key!r})"}))
    return label
