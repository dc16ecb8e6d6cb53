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
from edentui.terminal.text import number, percent, price, safe
from engine.record.reports import Branch

Path = tuple[str, ...]


def _why_no_tree(view: View) -> str:
    policy = view.state.settings.policy
    return "No search yet." if policy == "mcts" else f"The {policy} policy grows no tree."


class SearchFigures(Panel):
    def watches(self, view: View) -> object:
        return view.tree, view.walk_rates, view.is_searching, view.status == "paused", _why_no_tree(view)

    def draw(self, view: View, width: int) -> Text:
        if not (tree := view.tree):
            return Text(_why_no_tree(view), "dim")
        rates = (
            [0.0] * len(view.walk_rates) if view.is_searching and view.status == "paused" else view.walk_rates
        )
        walks = facts(("walks", f"{tree['walks']:,} of {tree['planned_walks']:,}"))
        shape = [("per second", f"{sum(rates):,.0f}" if rates else "-"), ("nodes", f"{tree['nodes']:,}")]
        counts = tree["walks_by_worker"]
        share = max(tree["planned_walks"] / max(len(counts), 1), *counts, 1)
        workers = [
            Text.assemble(
                (f"worker {n + 1:<{len(str(len(counts)))}} ", "dim"),
                meter(count / share, 8, "cyan" if view.is_searching else "blue"),
                f" {count:>6,}",
                (f" {rates[n]:>6,.0f}/s" if rates else "", "dim"),
            )
            for n, count in enumerate(counts)
        ]
        walks.append("  now" if view.is_searching else "  last search", "dim italic")
        return Text("\n").join(
            [walks, facts(*shape, ("depth", str(tree["depth"]))), *side_by_side(workers, width)]
        )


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
        return Text("\n").join([members, work, *side_by_side(threads, width)])


class Node(NamedTuple):
    path: Path
    branch: Branch
    is_open: bool
    share: float  # of the visits of the most visited first step


class SearchTree(Rows[Node], Live):
    """The leading experiments. Each opens to show what would best follow it."""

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
        Column("", 6, grow=1, needs=73),
        Column("mean reward", 11, right=True, needs=57),
        Column("best", 8, right=True, needs=67),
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
            yield Node(path, branch, path in self._open, branch["visits"] / most)
            if path in self._open:
                yield from self._unfolded(branch["children"], path, most)

    def identity(self, item: Node) -> Path:
        return item.path

    def cells(self, item: Node) -> Sequence[Cell]:
        branch = item.branch
        handle = " " if not branch["children"] else "▾" if item.is_open else "▸"
        name = Text.assemble("  " * (len(item.path) - 1), (f"{handle} ", "cyan"), safe(branch["experiment"]))
        rewards = (f"{branch['mean_reward']:#.4g}", f"{branch['best_reward']:#.4g}")
        return name, price(branch["price"]), f"{branch['visits']:,}", partial(meter, item.share), *rewards

    def action_toggle_branch(self) -> None:
        self.action_set_open(not (self.current and self.current.is_open))

    def on_rows_chosen(self) -> None:
        self.action_toggle_branch()

    def action_set_open(self, opened: bool) -> None:
        """Opening a branch opens its whole best sequence."""
        if not (self.current and self.view):
            return
        path, branch = self.current.path, self.current.branch
        self._open.discard(path)
        while opened and branch["children"]:
            self._open.add(path)
            branch = branch["children"][0]
            path = (*path, branch["experiment"])
        self.redraw(self.view)
