"""SBML text becomes one flat libsbml document."""

import re
from pathlib import Path

import libsbml

from engine import limits
from engine.errors import InputError
from engine.files import locate, placed, read_text
from engine.model.sbml_drawings import without_drawings
from engine.model.sbml_outline import outline

_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>'
# libsbml's codes for metaids, units, SBO terms, annotations, notes, empty lists and
# constraints' messages. None changes a value.
_HARMLESS_CODES = (
    range(10307, 10310),
    range(10311, 10312),
    range(10401, 10600),
    range(10701, 10900),
    range(20203, 20204),
    range(21103, 21104),
    range(21123, 21124),
    range(21002, 21007),
)
_HARMLESS_OMISSION = re.compile(
    r"attribute '(constant|reversible|fast|boundaryCondition|hasOnlySubstanceUnits)' is missing"
)


def read_document(text: str, source: Path) -> tuple[libsbml.SBMLDocument, str, tuple[Path, ...]]:
    """The document, its text, and the other files that went into it."""
    text = _declared(text)
    parts = _Parts(source, text)
    submodels, _ = parts.size(source, "")
    text = without_drawings(text)
    document = _parse(text)
    if not submodels:
        return document, text, ()
    document.setLocationURI(f"file:{source.absolute()}")
    _flatten(document)
    return document, libsbml.writeSBMLToString(document), tuple(parts.outlines)[1:]


def _declared(text: str) -> str:
    """The text is decoded already, whatever its own declaration says."""
    return _DECLARATION + re.sub(r"^\ufeff?(\s*)(<\?xml\s[^>]*>)?", r"\1", text, count=1)


def _parse(text: str) -> libsbml.SBMLDocument:
    document = libsbml.readSBMLFromString(text)
    for error in _errors(document):
        is_harmless = any(error.getErrorId() in codes for codes in _HARMLESS_CODES)
        if not (is_harmless or _HARMLESS_OMISSION.search(error.getMessage())):
            raise InputError(f"line {error.getLine()}: {_cause(error)}")
    if document.getModel() is None:
        raise InputError("it holds no <model>")
    return document


def _errors(document: libsbml.SBMLDocument) -> list[libsbml.SBMLError]:
    errors = map(document.getError, range(document.getNumErrors()))
    return [e for e in errors if (e.isError() or e.isFatal()) and e.getPackage() in ("core", "comp", "")]


def _cause(error: libsbml.SBMLError) -> str:
    """A message quotes the specification first, and ends with what is wrong here."""
    last = error.getMessage().strip().splitlines()[-1].strip()
    return error.getShortMessage() if last.startswith("Reference:") else last


def _flatten(document: libsbml.SBMLDocument) -> None:
    options = libsbml.ConversionProperties()
    options.addOption("flatten comp", True)
    options.addOption("performValidation", False)  # it is slow, and objects to much that does not matter
    options.addOption("abortIfUnflattenable", "requiredOnly")
    document.getErrorLog().clearLog()
    if document.convert(options) != libsbml.LIBSBML_OPERATION_SUCCESS:
        causes = " ".join(dict.fromkeys(map(_cause, _errors(document)[:3])))
        raise InputError(f"its submodels cannot be flattened. {causes}")


class _Parts:
    """The files that submodels come from, each checked before libsbml opens it."""

    def __init__(self, source: Path, text: str) -> None:
        self.outlines = {source: outline(text)}
        self._sizes: dict[tuple[Path, str], tuple[int, int]] = {}

    def size(self, path: Path, name: str, within: tuple[tuple[Path, str], ...] = ()) -> tuple[int, int]:
        """How many submodels and elements a model has once it is flat."""
        key = (path, name)
        if key in within:
            raise InputError(f"the model '{name or path.name}' contains itself")
        if len(within) > limits.FORMULA_DEPTH:
            raise InputError(f"submodels are nested deeper than the limit of {limits.FORMULA_DEPTH}")
        if key not in self._sizes:
            self._sizes[key] = self._measure(path, name, (*within, key))
        return self._sizes[key]

    def _measure(self, path: Path, name: str, within: tuple[tuple[Path, str], ...]) -> tuple[int, int]:
        if (definition := self.outlines[path].get(name)) is None:
            raise InputError(f"there is no model '{name}' in {path.name}")
        if definition.source is not None:
            return self.size(self._open(locate(definition.source, path)), definition.target, within)
        sizes = [self.size(path, submodel, within) for submodel in definition.submodels]
        submodels, added = len(sizes) + sum(size[0] for size in sizes), sum(size[1] for size in sizes)
        if submodels > limits.SUBMODELS or added > limits.MODEL_NODES:
            raise InputError(
                f"it expands past the limit of {limits.SUBMODELS:,} submodels "
                f"or {limits.MODEL_NODES:,} elements"
            )
        return submodels, definition.elements + added

    def _open(self, path: Path) -> Path:
        if path not in self.outlines:
            if len(self.outlines) >= limits.MODEL_FILES:
                raise InputError(f"it is made of more files than the limit of {limits.MODEL_FILES}")
            with placed(f"external model {path}"):
                text = _declared(read_text(path))
                self.outlines[path] = outline(text)
                _parse(without_drawings(text))
        return path
