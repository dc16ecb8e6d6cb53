"""Takes the markup for diagrams out of SBML text. It changes no value, but libsbml objects to much of it."""

import re
from itertools import pairwise
from xml.parsers import expat

_DRAWING = re.compile(
    r"https?://(?:www\.)?(?:sbml\.org/sbml/level3/version\d+/(?:layout|render)/|projects\.eml\.org/bcb/sbml/)"
)
_LISTS = ("listOfLayouts", "listOfRenderInformation", "listOfGlobalRenderInformation")
_ATTRIBUTE = re.compile(rb"""\s([^\s=<>]+)\s*=\s*("[^"]*"|'[^']*')""")


def without_drawings(text: str) -> str:
    """`text` is well-formed XML. Each line keeps its number, for messages."""
    if not _DRAWING.search(text) and not any(name in text for name in _LISTS):
        return text
    content, finder = text.encode(), _Finder()
    finder.parser.Parse(content, True)
    pieces = []
    for (start, is_drawing, unwanted), (end, *_) in pairwise([*finder.marks, (len(content), False, set())]):
        piece = content[start:end]
        pieces.append(_line_ends(piece) if is_drawing else _without_attributes(piece, unwanted))
    return b"".join(pieces).decode()


def _line_ends(piece: bytes) -> bytes:
    return b"\n" * piece.count(b"\n")


def _without_attributes(tag: bytes, unwanted: set[str]) -> bytes:
    if not unwanted:
        return tag
    return _ATTRIBUTE.sub(
        lambda found: _line_ends(found[0]) if found[1].decode() in unwanted else found[0], tag
    )


class _Finder:
    """Marks where each tag or text begins, whether it is in a drawing, and else which attributes are."""

    def __init__(self) -> None:
        self.marks: list[tuple[int, bool, set[str]]] = []
        self._open: list[tuple[dict[str, bool], bool]] = [({}, False)]  # prefixes that draw; in a drawing
        self.parser = expat.ParserCreate()
        self.parser.StartElementHandler, self.parser.EndElementHandler = self._start, self._end
        self.parser.DefaultHandler = lambda _: self._mark(set())

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        draws, in_drawing = self._open[-1]
        declared = {k: bool(_DRAWING.match(v)) for k, v in attributes.items() if k.split(":")[0] == "xmlns"}
        if declared:
            draws = draws | {key.partition(":")[2]: value for key, value in declared.items()}
        prefix, _, own = name.rpartition(":")
        self._open.append((draws, in_drawing or draws.get(prefix, False) or own in _LISTS))
        self._mark({k for k in attributes if declared.get(k) or (":" in k and draws.get(k.split(":")[0]))})

    def _end(self, _: str) -> None:
        self._mark(set())
        self._open.pop()

    def _mark(self, unwanted: set[str]) -> None:
        self.marks.append((self.parser.CurrentByteIndex, self._open[-1][1], unwanted))
