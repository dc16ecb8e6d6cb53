"""SBML text becomes one flat libsbml document."""

from pathlib import Path

import libsbml

from engine.errors import InputError


def read_document(text: str, source: Path) -> tuple[libsbml.SBMLDocument, str, tuple[Path, ...]]:
    document = libsbml.readSBMLFromString(text)
    if document.getModel() is None:
        raise InputError("it holds no SBML model")
    return document, text, ()
