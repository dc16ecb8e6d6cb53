"""PEtab's identifiers."""

import re
from collections.abc import Container, Iterable

IDENTIFIER = re.compile(r"[A-Za-z_]\w*", re.ASCII)
# What pandas, and so the petab library, reads as a blank cell.
BLANKS = frozenset({"", "nan", "NaN", "NAN", "NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "None"})


def unused(name: str, taken: Container[str]) -> str:
    candidate, count = name, 1
    while candidate in taken:
        count += 1
        candidate = f"{name}_{count}"
    return candidate


class Identifiers:
    """Hands out identifiers, which must be unique in the whole problem."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = {*taken, *BLANKS}

    def new(self, text: str) -> str:
        name = re.sub(r"\W+", "_", text, flags=re.ASCII).strip("_")
        name = unused(name if IDENTIFIER.fullmatch(name) else f"id_{name}", self._taken)
        self._taken.add(name)
        return name
