"""Reading a campaign file's text into checked sections, with one plain message for its first fault."""

import tomllib
from collections import Counter
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from pydantic import ValidationError

from engine.errors import InputError
from engine.files import decode
from engine.problem.keys import KeyFault
from engine.problem.schema.campaign import CampaignSpec

_EXPECTED = {
    "float_type": "should be a number",
    "int_type": "should be a whole number",
    "bool_type": "should be true or false",
    "string_type": "should be text in quotes",
    "list_type": "should be a list, as in [a, b]",
    "dict_type": "should be a table, as in {{ key = value }}",
    "model_type": "should be a table, as in {{ key = value }}",
    "greater_than": "should be more than {gt:g}",
    "greater_than_equal": "should be at least {ge:g}",
    "less_than": "should be less than {lt:g}",
    "less_than_equal": "should be at most {le:g}",
    "too_short": "should list at least {min_length}",
    "too_long": "should list at most {max_length}",
}


def parse_toml(content: bytes) -> dict[str, Any]:
    text = decode(content)
    try:
        document = tomllib.loads(text)
    except ValueError as error:
        raise InputError(f"this is not valid TOML: {error}.") from None
    except RecursionError:
        raise InputError("its lists or tables are nested too deeply.") from None
    if "\ufffd" in repr(document):
        raise InputError("a name or a text in it has letters that are not UTF-8. Save it as UTF-8.")
    return document


def check_keys(document: dict[str, Any]) -> CampaignSpec:
    try:
        return CampaignSpec.model_validate(document, context=Counter())
    except ValidationError as error:
        fault = error.errors()[0]
        raise _misplaced(document) or _in_plain_words(fault) from None


def _in_plain_words(fault: Mapping[str, Any]) -> KeyFault:
    keys = tuple(key for key in fault["loc"] if key not in ("[key]", "float"))
    keys = tuple(key for before, key in pairwise(("", *keys)) if (before, key) != ("at", "numbers"))
    if fault["type"] == "missing":
        return KeyFault(keys[:-1], f"the key {keys[-1]!r} is missing.")
    if fault["type"] == "value_error":
        return KeyFault(keys, str(fault["ctx"]["error"]))
    template = _EXPECTED.get(fault["type"])
    expected = template.format(**fault.get("ctx", {})) if template else fault["msg"].removeprefix("Input ")
    given = fault["input"]
    shown = str(given).lower() if isinstance(given, bool) else repr(given)
    return KeyFault(keys, f"{expected}, not {shown}." if len(shown) < 60 else f"{expected}.")


def _misplaced(document: Mapping[str, Any]) -> KeyFault | None:
    """In TOML, a key written below a [table] belongs to that table, which surprises most people once."""
    movable: tuple[str, ...] = (
        "budget",
        "combine",
        "data",
        "population",
        "preequilibrate",
        "start_state",
        "targets",
        "title",
    )
    movable += ("decide_at", "aim")
    for name, table in document.items():
        if isinstance(table, dict) and name not in ("known", "start_state"):
            for key in movable:
                if not isinstance(table.get(key, {}), dict):
                    return KeyFault((name, key), "this key belongs at the top, above the first [table].")
    return None
