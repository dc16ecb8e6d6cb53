"""Questions to the operator: a frame for all of them, a confirmation, and a form."""

import os
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, TypeVar

from rich.console import Group, RenderableType
from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.suggester import Suggester
from textual.widget import Widget
from textual.widgets import Input, Label, Static

from edentui.dashboard.chrome import KeyBar
from edentui.dashboard.look import paragraphs
from edentui.dashboard.view import TROUBLES
from edentui.terminal.text import plain, safe

Answer = TypeVar("Answer")


class Dialog(ModalScreen[Answer | None]):
    """Escape answers None."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "answer(None)", show=False)]

    def __init__(self, title: str, hints: Sequence[tuple[str, str]]) -> None:
        super().__init__()
        self._heading, self._hints = title, hints

    def contents(self) -> Iterable[Widget]:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        frame = Vertical(*self.contents(), KeyBar(self._hints), id="frame")
        frame.border_title = safe(self._heading)
        yield frame

    def action_answer(self, answer: Answer | None) -> None:
        if self.app.screen is self:  # a second key may be queued behind the first
            self.dismiss(answer)


class Confirm(Dialog[bool]):
    """Enter does not confirm, as the key that led here must not also spend the money. Nor does any key
    before there is a text to confirm."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y,Y", "agree", show=False),
        Binding("n,N,q", "answer(None)", show=False),
    ]

    def __init__(self, title: str, verb: str, text: str = "") -> None:
        super().__init__(title, [("y", verb), ("escape", "cancel")])
        self._body = Static(paragraphs(text) if text else Text("Asking the engine…", "dim"))
        self._is_stated = bool(text)

    def contents(self) -> Iterable[Widget]:
        yield VerticalScroll(self._body)

    def put(self, text: str, warnings: Sequence[str], plots: Sequence[RenderableType] = ()) -> None:
        words = Text("\n").join([paragraphs(text), *(paragraphs(w, "yellow") for w in warnings)])
        self._body.update(Group(words, *plots) if plots else words)
        self._is_stated = True

    def action_agree(self) -> None:
        if self._is_stated:
            self.action_answer(True)


@dataclass(frozen=True)
class Field:
    name: str
    value: str = ""
    hint: str = ""  # shown while it is empty
    is_file: bool = False
    is_symbol: bool = False  # the model's own name, whose case matters


class PathSuggester(Suggester):
    """Completes a path as far as it is certain."""

    def __init__(self) -> None:
        super().__init__(use_cache=False, case_sensitive=True)

    async def get_suggestion(self, value: str) -> str | None:
        folder, slash, start = value.rpartition("/")
        try:
            names = [
                entry.name + "/" * entry.is_dir()
                for entry in os.scandir(Path(folder + slash).expanduser())
                if entry.name.startswith(start) and entry.name == plain(entry.name)
            ]
        except (OSError, ValueError, RuntimeError):
            return None
        return folder + slash + os.path.commonprefix(names) if names else None  # noqa: RUF071


class Typed(Input):
    def __init__(self, field: Field) -> None:
        suggester = PathSuggester() if field.is_file else None
        super().__init__(field.value, field.hint, suggester=suggester, name=field.name, compact=True)
        self.cursor_blink = False  # an idle dashboard sends nothing

    def replace(self, text: str, start: int, end: int) -> None:
        super().replace(plain(text), start, end)  # what is pasted may hold escape codes


class FormDialog(Dialog[bool]):
    """It stays open, with what was typed, until `submit` returns True. A refusal is shown in it."""

    def __init__(
        self,
        title: str,
        intro: str,
        fields: Sequence[Field],
        verb: str,
        submit: Callable[[Mapping[str, str]], Awaitable[bool]],
    ) -> None:
        super().__init__(
            title, [("enter", verb), *[("tab", "next field")] * (len(fields) > 1), ("escape", "cancel")]
        )
        self._intro, self._fields, self._submit = intro, fields, submit
        self._outcome = Static()
        self._busy = False

    def contents(self) -> Iterable[Widget]:
        yield Static(paragraphs(self._intro), id="intro")
        room = max(len(field.name) for field in self._fields)
        for field in self._fields:
            label = plain(field.name) if field.is_symbol else field.name.capitalize()
            yield Horizontal(Label(Text(f"{label:>{room}} ›")), Typed(field), classes="field")
        yield VerticalScroll(self._outcome, can_focus=False)

    def on_input_submitted(self) -> None:
        if not self._busy:
            self._busy = True
            self._outcome.update(Text("Asking the engine…", "dim"))
            self._send({typed.name or "": typed.value.strip() for typed in self.query(Typed)})

    @work
    async def _send(self, values: Mapping[str, str]) -> None:
        try:
            done = await self._submit(values)
        except TROUBLES as error:
            self._outcome.update(paragraphs(str(error), "red"))
        else:
            self._outcome.update("")
            if done:
                self.action_answer(True)
        self._busy = False
