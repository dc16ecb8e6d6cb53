"""Model files, by their ending."""

from dataclasses import replace
from pathlib import Path

from engine.errors import InputError
from engine.model.model import Model
from engine.model.sbml import read_sbml


def load_model(path: str | Path) -> Model:
    path = Path(path)
    try:
        text = path.read_text("utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if path.suffix == ".ant":
        import antimony

        antimony.clearPreviousLoads()
        if antimony.loadAntimonyString(text) < 0:
            raise InputError(f"{path}: {antimony.getLastError()}")
        text = antimony.getSBMLString(antimony.getMainModuleName())
    return replace(read_sbml(text, path), files=(path,))
