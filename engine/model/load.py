"""Model files, by their ending."""

from dataclasses import replace
from pathlib import Path

from engine.errors import InputError
from engine.files import placed, read_text
from engine.model.antimony_text import antimony_to_sbml
from engine.model.model import Model
from engine.model.sbml import read_sbml

_SBML = (".xml", ".sbml")


def load_model(path: str | Path) -> Model:
    """The first of the model's `files` is `path`."""
    path = Path(path)
    with placed(str(path)):
        if path.suffix.lower() in _SBML:
            text, imported = read_text(path), tuple[Path, ...]()
        elif path.suffix.lower() in (".ant", ".antimony", ".txt"):
            text, imported = antimony_to_sbml(path)
        else:
            raise InputError("a model is Antimony (.ant), SBML (.xml) or a Markov chain's table (.csv, .tsv)")
    model = read_sbml(text, path, from_antimony=path.suffix.lower() not in _SBML)
    return replace(model, files=(path, *imported, *model.files))
