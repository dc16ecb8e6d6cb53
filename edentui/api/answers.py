"""Answers in Python: the dicts that the commands print as JSON, which also read well at a prompt."""

import html
from collections.abc import Callable, Mapping
from typing import Any

from edentui.terminal.answers import Part, Sheet, as_text


class Answer(dict[str, Any]):
    """Its keys are also attributes."""

    def __init__(self, content: Mapping[str, Any], parts: Callable[[Any], list[Part]]) -> None:
        super().__init__(content)
        self._parts = parts

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"This answer has no '{name}'. It has {', '.join(self)}.")
        return self[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]

    def __repr__(self) -> str:
        return as_text(self._parts(self))

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """IPython would print any dict as a dict."""
        printer.text(repr(self))

    def _repr_html_(self) -> str:
        parts = self._parts(self)
        return "".join(f"<p>{html.escape(p)}</p>" if isinstance(p, str) else _as_html(p) for p in parts)


def _as_html(sheet: Sheet) -> str:
    def row(cells: Any, tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    body = "".join(row(cells, "td") for cells in sheet.rows)
    return f"<table><caption>{html.escape(sheet.title)}</caption>{row(sheet.headings, 'th')}{body}</table>"
