"""The engine at work: the tree search, and the fit."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import ClassVar, NamedTuple

from rich.text import Text
from textual.binding import Binding, BindingType

from edentui.dashboard.look import facts, meter, side_by_side
from edentui.dashboard.panel import Live, Panel
from edentui.dashboard.rows import Cell, Column, Rows
from edentui.dashboard.view import View
from edentui.terminal import wording
from edentui.terminal.text import number, percent, price, safe
from engine.record.reports import Branch, Outcome

Path = tuple[str, ...]


def _why_no_tree(view: View) -> str:
    policy = view.state.settings.policy
    if policy != "mcts":
        return f"The {policy} policy grows no tree."
    if view.summary and "decision" in view.summary and any(search.offers for search in view.state.searches):
        return 'With aim = "model" no tree is grown: the search takes the fastest way to a verdict.'
    return "No search yet."


class SearchFigures(Panel):
    def watches(self, view: View) -> object:
        return view.tree, view.walk_rate, view.is_searching, view.status == "paused", _why_no_tree(view)

    def draw(self, view: View, width: int) -> Text:
        if not (tree := view.tree):
            return Text(_why_no_tree(view), "dim")
        rate = 0.0 if view.is_searching and view.status == "paused" else view.walk_rate
        walks = facts(("walks", f"{tree['walks']:,} of {tree['planned_walks']:,}"))
        walks.append("  now" if view.is_searching else "  last search", "dim italic")
        shape = [("per second", "-" if rate is None else f"{rate:,.0f}"), ("nodes", f"{tree['nodes']:,}")]
        legend = Text("left: the share of today's error to expect once all is spent", "dim")
        return Text("\n").join([walks, facts(*shape, ("depth", str(tree["depth"]))), legend])


class FitFigures(Panel):
    def watches(self, view: View) -> object:
        return view.fitting, view.is_fitting

    def draw(self, view: View, width: int) -> Text:
        if not (fit := view.fitting):
            return Text("No fit yet.", "dim")
        errors = fit["thread_errors"]
        threads = [
            Text.assemble(
                (f"thread {n + 1} best ", "dim"),
                (number(error, 7), "bold green" if error == min(errors) else ""),
            )
            for n, error in enumerate(errors)
        ]
        members = facts(("members", f"{fit['members']:,} of {fit['planned_members']:,}"))
        members.append("  now" if view.is_fitting else "  last fit", "dim italic")
        work = facts(("acceptance", percent(fit["acceptance"])), ("evaluations", f"{fit['evaluations']:,}"))
        lines = [members, work]
        if diagnostics := fit.get("diagnostics"):
            effective, r_hat = f"{diagnostics['effective_members']:,.0f}", f"{diagnostics['r_hat']:.3f}"
            lines.append(facts(("effective", effective), ("R-hat", r_hat)))
            if diagnostics["converged"]:
                lines[-1].append("  converged", "green")
            else:
                lines[-1].append(*(("  mixing", "yellow") if view.is_fitting else ("  not converged", "red")))
        return Text("\n").join([*lines, *side_by_side(threads, width)])


class Node(NamedTuple):
    """An experiment, or with no `branch` one kind of result of the experiment above it."""

    path: Path
    branch: Branch | None
    outcome: Outcome | None
    is_open: bool
    share: float  # of the visits of the most visited first step


class SearchTree(Rows[Node], Live):
    """The leading experiments. Each opens to show its possible results, and what would best follow each."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter,space", "toggle_branch", show=False),
        Binding("right", "set_open(True)", show=False),
        Binding("left", "set_open(False)", show=False),
    ]
    TITLE = "Leading experiments"
    COLUMNS = (
        Column("experiment", 20, grow=4),
        Column("price", 6, right=True, needs=46),
        Column("visits", 6, right=True),
        Column("", 6, grow=1, needs=84),
        Column("D_param left", 12, right=True, needs=58),
        Column("D_pred left", 11, right=True, needs=71),
    )

    def __init__(self) -> None:
        super().__init__()
        self._open: set[Path] = set()

    def watches(self, view: View) -> object:
        return view.tree and view.tree["leaders"], _why_no_tree(view)

    def redraw(self, view: View) -> None:
        leaders = view.tree["leaders"] if view.tree else []
        most = max((branch["visits"] for branch in leaders), default=0) or 1
        self.show(list(self._unfolded(leaders, (), most)), empty=_why_no_tree(view))

    def _unfolded(self, branches: Sequence[Branch], above: Path, most: int) -> Iterator[Node]:
        for branch in branches:
            path = (*above, branch["experiment"])
            yield Node(path, branch, None, path in self._open, branch["visits"] / most)
            for place, outcome in enumerate(branch["outcomes"] if path in self._open else ()):
                below = path if outcome["level"] == "any" else (*path, str(place))
                if below != path:
                    yield Node(below, None, outcome, True, 0)
                yield from self._unfolded(outcome["next"], below, most)

    def identity(self, item: Node) -> Path:
        return item.path

    def cells(self, item: Node) -> Sequence[Cell]:
        indent, branch = "  " * (len(item.path) - 1), item.branch
        if branch is None:
            assert item.outcome
            return safe(f"{indent}if {wording.result_range(item.outcome, brief=True)}", "yellow"), *[""] * 5
        handle = " " if not branch["outcomes"] else "▾" if item.is_open else "▸"
        name = Text.assemble(indent, (f"{handle} ", "cyan"), safe(branch["experiment"]))
        left = (wording.share_left(branch["left_param"]), wording.share_left(branch["left_pred"]))
        return name, price(branch["price"]), f"{branch['visits']:,}", partial(meter, item.share), *left

    def action_toggle_branch(self) -> None:
        self.action_set_open(not (self.current and self.current.is_open))

    def on_rows_chosen(self) -> None:
        self.action_toggle_branch()

    def action_set_open(self, opened: bool) -> None:
        """Opening an experiment opens the best sequence after it, as far as no result branches it."""
        if not (self.current and self.current.branch and self.view):
            return
        path, branch = self.current.path, self.current.branch
        self._open.discard(path)
        while opened and branch["outcomes"]:
            self._open.add(path)
            if len(branch["outcomes"]) > 1:
                break
            branch = branch["outcomes"][0]["next"][0]
            path = (*path, branch["experiment"])
        self.redraw(self.view)
