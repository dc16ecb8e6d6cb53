"""Handing in a file: a look at what it holds, and settling on the spot what it leaves in doubt."""

import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from rich.console import RenderableType
from rich.text import Text
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widget import Widget
from textual.widgets import Static

from edentui.dashboard.conversation import Conversation, Values
from edentui.dashboard.dialogs import Dialog, Field, FormDialog
from edentui.dashboard.look import band_style, is_ascii, paragraphs
from edentui.terminal.curve_plot import preview_plots
from edentui.terminal.text import safe
from engine.errors import InputError
from engine.link.protocol import Submit
from engine.record.look import Look
from engine.record.options import NO_CODE, Options, Remedy, UnsettledError, parse_columns, parse_only

_KEYS = "123456789"
_MEANINGS = {
    "column": "{name} is in {value}",
    "ignore": "{name} does not matter",
    "only": "read only the rows whose {name} is {value}",
    "missing": "{name} stands for a missing value",
    "time-unit": "the times are in {name}",
    "time-zero": "the experiment began at {name}",
    "plate": "the plate map is {name}",
    "new": "these readings are new",
}


class Settle(Dialog[Remedy]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding(key, f"choose({key})", show=False) for key in _KEYS]

    def __init__(self, refusal: UnsettledError) -> None:
        self._refusal, self._remedies = refusal, refusal.remedies[: len(_KEYS)]
        super().__init__(
            "The file leaves a doubt", [(f"1-{len(self._remedies)}", "answer"), ("escape", "cancel")]
        )

    def contents(self) -> Iterable[Widget]:
        answers = [
            Text.assemble((f"{key} ", "bold"), safe(_meaning(each)))
            for key, each in zip(_KEYS, self._remedies, strict=False)
        ]
        yield VerticalScroll(
            Static(Text("\n").join([paragraphs(str(self._refusal), "yellow"), Text(), *answers]))
        )

    def action_choose(self, number: int) -> None:
        if number <= len(self._remedies):
            self.action_answer(self._remedies[number - 1])


def _meaning(remedy: Remedy) -> str:
    name, _, value = (
        remedy.value.partition("=") if remedy.option in ("column", "only") else (remedy.value, "", "")
    )
    if remedy.option == "column" and name == "blank":
        return f"subtract the blanks in {value}"
    if remedy == Remedy("missing", NO_CODE):
        return "every number is a true value"
    return _MEANINGS[remedy.option].format(name=name, value=value) + " (to type in)" * remedy.is_pattern


async def hand_in_file(talk: Conversation, request: Submit) -> bool:
    """Asks again with each answer, until the file is read or the operator gives up."""
    while True:
        try:
            return await _after_a_look(talk, request)
        except UnsettledError as refusal:
            remedy = await talk.app.push_screen_wait(Settle(refusal))
            if remedy is not None and remedy.is_pattern:
                remedy = await _filled_in(talk, remedy)
            if remedy is None:
                raise
            request = _with(request, remedy)


async def _after_a_look(talk: Conversation, request: Submit) -> bool:
    # An engine that is cancelled may still be writing there.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        look = Look(Path(scratch, "look.npz"))

        def plots() -> Sequence[RenderableType]:
            return preview_plots(look.curves(), band_style(talk.app), is_ascii(talk.app))

        request = replace(request, look=str(look.path))
        return await talk.tell_after_preview(request, "What the file holds", "hand it in", plots)


async def _filled_in(talk: Conversation, pattern: Remedy) -> Remedy | None:
    """The word in capitals is asked for."""
    name, equals, value = pattern.value.partition("=")
    is_name_asked = not equals or name == "NAME"
    asked, answers = name if is_name_asked else value, []

    async def take(typed: Values) -> bool:
        if not typed[asked.lower()]:
            raise InputError(f"Type the {asked.lower()}.")
        answers.append(typed[asked.lower()])
        return True

    field = Field(asked.lower(), is_file=pattern.option == "plate")
    if not await talk.app.push_screen_wait(
        FormDialog("Settle the doubt", _meaning(pattern._replace(is_pattern=False)), [field], "answer", take)
    ):
        return None
    return Remedy(pattern.option, f"{answers[0]}{equals}{value}" if is_name_asked else f"{name}={answers[0]}")


def _with(request: Submit, remedy: Remedy) -> Submit:
    options, value = Options(**request.options), remedy.value
    match remedy.option:
        case "new":
            return replace(request, new=True)
        case "column":
            options = replace(options, columns={**options.columns, **parse_columns([value])})
        case "ignore":
            options = replace(options, ignore=[*options.ignore, value])
        case "only":
            options = replace(options, only={**options.only, **parse_only([value])})
        case "missing":
            options = replace(options, missing=[*options.missing, value])
        case "time-unit":
            options = replace(options, time_unit=value)
        case "time-zero":
            options = replace(options, time_zero=value)
        case "plate":
            options = replace(options, plate=typed_path(value))
    return replace(request, options=vars(options))


def typed_path(text: str) -> str:
    if not text:
        raise InputError("Give the file with the readings.")
    try:
        return str(Path(text.strip("'\"")).expanduser().absolute())  # a dropped file comes in quotes
    except RuntimeError:
        raise InputError(f"'{text}' is in the home of an unknown user.") from None
