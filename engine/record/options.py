"""What a user says about a result file, and the refusals that such a word would settle."""

import json
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from engine.errors import InputError

Spelling = Literal["command", "campaign", "python"]

NO_CODE = "none"  # for `missing`: every number is what it seems
_KEYS = {"column": "columns", "time-unit": "time_unit", "time-zero": "time_zero"}


@dataclass(frozen=True)
class Options:
    """docs/results.md explains each. `columns` has, by name, the headings that hold it."""

    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    ignore: Sequence[str] = ()
    only: Mapping[str, str] = field(default_factory=dict)
    time_unit: str | None = None
    time_zero: str | None = None
    plate: Any = None  # a file, or a table in memory
    plate_name: str | None = None  # what messages call the map, if not by its path
    missing: Sequence[str] = ()  # the numbers that stand for a missing value, or NO_CODE

    def lasting(self) -> dict[str, Any]:
        """What holds for any file of the same shape, as plain JSON."""
        columns = {name: list(headings) for name, headings in self.columns.items()}
        said = {"columns": columns, "ignore": list(self.ignore), "time_unit": self.time_unit}
        return {key: value for key, value in said.items() if value}

    def after(self, earlier: "Options") -> "Options":
        """With the columns that were settled `earlier`, unless these options speak of them."""
        spoken = {
            *self.ignore,
            *self.only,
            *(each for headings in self.columns.values() for each in headings),
        }
        columns = {name: each for name, each in earlier.columns.items() if spoken.isdisjoint(each)}
        ignore = [*self.ignore, *(heading for heading in earlier.ignore if heading not in spoken)]
        return replace(self, columns=columns | dict(self.columns), ignore=ignore)


def parse_columns(pairs: Iterable[str]) -> dict[str, list[str]]:
    """Each as it is typed after --column. A name that is given twice has two columns."""
    columns: dict[str, list[str]] = {}
    for name, heading in (_pair(text, "P=OD600") for text in pairs):
        columns.setdefault(name, []).append(heading)
    return columns


def parse_only(pairs: Iterable[str]) -> dict[str, str]:
    found = [_pair(text, "group=control") for text in pairs]
    if len(dict(found)) < len(found):
        raise InputError("'only' takes one value for each column.")
    return dict(found)


def _pair(text: str, example: str) -> tuple[str, str]:
    name, _, value = (part.strip() for part in text.partition("="))
    if not (name and value):
        raise InputError(f"'{text}': write it as in {example}.")
    return name, value


class Remedy(NamedTuple):
    """An option of `eden submit`. With `is_pattern`, the user is to fill in its word in capitals."""

    option: str
    value: str = ""
    is_pattern: bool = False

    def __str__(self) -> str:
        return f"--{self.option} {shlex.quote(self.value)}" if self.value else f"--{self.option}"

    def spelled(self, spelling: Spelling) -> str:
        if spelling == "command":
            return str(self)
        is_python, (name, _, value) = spelling == "python", self.value.partition("=")
        if self.option in ("column", "only"):
            is_bare = name.isascii() and name.isidentifier()
            in_toml = f"{{ {name if is_bare else _quoted(name)} = {_quoted(value)} }}"
            written = _quoted({name: value}) if is_python else in_toml
        elif self.value:
            written = _quoted([self.value] if self.option == "ignore" else self.value)
        else:
            written = "True" if is_python else "true"
        return f"{_KEYS.get(self.option, self.option)}{'=' if is_python else ' = '}{written}"


def _quoted(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


class UnsettledError(InputError):
    """The file leaves a doubt. The message names the `remedies`, as options of the command."""

    def __init__(self, message: str, *remedies: Remedy) -> None:
        super().__init__(message)
        self.remedies = remedies

    def spelled(self, spelling: Spelling) -> "UnsettledError":
        message = str(self)
        for remedy in sorted(self.remedies, key=lambda each: -len(str(each))):
            message = message.replace(str(remedy), remedy.spelled(spelling))
        return UnsettledError(message, *self.remedies)
