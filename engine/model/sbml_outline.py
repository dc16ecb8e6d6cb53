"""A first look at SBML text, to refuse what would crash libsbml, keep it busy for ever or be misread."""

import re
from dataclasses import dataclass, field
from xml.parsers import expat

from engine import limits
from engine.errors import InputError
from engine.model.mathml_syntax import Element

_PACKAGES = ("comp", "l3v2extendedmath", "layout", "render")
_ELEMENTS_PER_TERM = 5


@dataclass
class Definition:
    """A model in a file. With `source` it only points to the model `target` in that other file."""

    elements: int = 0
    submodels: list[str] = field(default_factory=list)
    lists: set[str] = field(default_factory=set)
    source: str | None = None
    target: str = ""


def outline(text: str) -> dict[str, Definition]:
    """The models in the text by their ids, and the main one also under ""."""
    scanner = _Scanner()
    parser = expat.ParserCreate(namespace_separator=" ")
    parser.StartElementHandler, parser.EndElementHandler = scanner.start, scanner.end
    parser.CharacterDataHandler, parser.buffer_text = scanner.text, True
    parser.StartDoctypeDeclHandler = _refuse_doctype
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        raise InputError(f"line {error.lineno}: not valid XML: {expat.ErrorString(error.code)}") from None
    except InputError as error:
        raise InputError(f"line {parser.CurrentLineNumber}: {error}") from None
    if "" not in scanner.definitions:
        raise InputError("it holds no <model>")
    return scanner.definitions


def _refuse_doctype(*_: object) -> None:
    raise InputError("a DOCTYPE is not allowed in SBML, and its entities are not read")


class _Scanner:
    def __init__(self) -> None:
        self.definitions: dict[str, Definition] = {}
        self._open: list[str] = []
        self._current = Definition()
        self._formula_size = 0
        self._formula: list[Element] = []  # the open elements of a formula
        self._remarks = 0  # how many of the open elements are annotations or notes, or within one

    def start(self, qualified: str, qualified_attributes: dict[str, str]) -> None:
        space, _, name = qualified.rpartition(" ")
        if not self._open:
            _check_root(name, qualified_attributes)
        self._open.append(name)
        self._current.elements += 1
        self._formula_size = self._formula_size + 1 if space.endswith("/MathML") and name != "math" else 0
        if len(self._open) > limits.XML_DEPTH:
            raise InputError(f"elements are nested deeper than the limit of {limits.XML_DEPTH:,}")
        if self._formula_size > _ELEMENTS_PER_TERM * limits.FORMULA_TERMS:
            raise InputError(f"a formula has more terms than the limit of {limits.FORMULA_TERMS:,}")
        if self._formula and not self._remarks:
            self._formula[-1].children.append(name)
            self._formula[-1].texts.append("")
        if self._remarks or name in ("annotation", "annotation-xml", "notes", "message"):
            self._remarks += 1
        elif self._formula or name == "math":
            self._formula.append(Element(name, qualified_attributes))
        elif len(self._open) <= 5:
            self._note(
                qualified, {key.rpartition(" ")[2]: value for key, value in qualified_attributes.items()}
            )

    def end(self, _: str) -> None:
        self._open.pop()
        if self._remarks:
            self._remarks -= 1
        elif self._formula:
            self._formula.pop().check()

    def text(self, text: str) -> None:
        if self._formula and not self._remarks:
            self._formula[-1].texts[-1] += text

    def _note(self, qualified: str, attributes: dict[str, str]) -> None:
        name = self._open[-1]
        if name.startswith("listOf") and self._open[-2] in ("model", "modelDefinition"):
            if qualified in self._current.lists and name != "listOfLayouts":
                raise InputError(f"the model has two <{name}>")
            self._current.lists.add(qualified)
        elif name == "submodel":
            self._current.submodels.append(attributes.get("modelRef") or "?")
        elif name in ("model", "modelDefinition", "externalModelDefinition"):
            self._current = Definition(source=attributes.get("source"), target=attributes.get("modelRef", ""))
            for key in {attributes.get("id", "?"), *([""] if name == "model" else [])}:
                if self.definitions.setdefault(key, self._current) is not self._current:
                    raise InputError(f"the model '{key or 'main'}' is defined twice")


def _check_root(name: str, attributes: dict[str, str]) -> None:
    if name != "sbml":
        raise InputError(f"this is not SBML: it begins with <{name}>, not <sbml>")
    if attributes.get("level") not in ("2", "3"):
        raise InputError(f"SBML level {attributes.get('level', '?')} is not supported, only levels 2 and 3")
    for key, value in attributes.items():
        package = re.search(r"([^/]*)(/version\d+)? required$", key)
        if package and value.strip() in ("true", "1") and package[1] not in _PACKAGES:
            raise InputError(f"the SBML package '{package[1]}' is required, and is not supported")
