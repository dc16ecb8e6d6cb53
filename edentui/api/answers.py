"""Answers in Python: the dicts that the commands print as JSON, which also read well at a prompt."""

import html
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from edentui.terminal.answers import AnswerTable, Part, as_text
from engine.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Readable:
    """It shows as sentences and tables."""

    def _parts(self) -> list[Part]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return as_text(self._parts())

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """IPython would print any dict as a dict."""
        printer.text(repr(self))

    def _repr_html_(self) -> str:
        parts = self._parts()
        return "".join(f"<p>{html.escape(p)}</p>" if isinstance(p, str) else _as_html(p) for p in parts)


class Answer(Readable, dict[str, Any]):
    """Its keys are also attributes."""

    def __init__(
        self, content: Mapping[str, Any], words: Callable[[Any], list[Part]], figure: str | None = None
    ) -> None:
        super().__init__(content)
        self._words, self._figure = words, figure

    def plot(self) -> "Figure":
        """A plan's error against money, a prediction's curves, or the profiles."""
        from edentui.report.figures import answers, profiles
        from edentui.report.figures.drawing import figure_of

        charts: dict[str | None, Callable[[Any], Any]] = {
            "plan": answers.of_plan,
            "forecast": answers.of_forecast,
            "profiles": profiles.of_profiles,
        }
        if self._figure not in charts:
            raise InputError("An assessment has no figure. A plan, a prediction and profiles have.")
        return figure_of(charts[self._figure](self), ticks_now=True)

    def _parts(self) -> list[Part]:
        return self._words(self)

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"This answer has no '{name}'. It has {', '.join(self)}.")
        return self[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]


def _as_html(sheet: AnswerTable) -> str:
    def row(cells: Any, tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    body = "".join(row(cells, "td") for cells in sheet.rows)
    return f"<table><caption>{html.escape(sheet.title)}</caption>{row(sheet.headings, 'th')}{body}</table>"
