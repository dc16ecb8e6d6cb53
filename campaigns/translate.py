"""Run `python -m campaigns.translate` after changing a bundled model, so that it works without antimony."""

from pathlib import Path

from engine.model.antimony_text import antimony_to_sbml
from engine.model.translations import stamp, translation_path

MODELS = sorted(Path(__file__).parent.glob("*/*.ant"))

if __name__ == "__main__":
    for model in MODELS:
        sbml, imported = antimony_to_sbml(model)
        assert not imported, "a stamp vouches for one file only"
        translation_path(model).write_text(sbml + stamp(model), "utf-8")
