import antimony
import pytest
import yaml

# x decays at the rate k towards 0, and is fed at the rate u.
MODEL = "x' = u - k*x; x = 1; k = 0.5; u = 0"
V1 = {
    "parameter": "parameterId parameterScale lowerBound upperBound nominalValue estimate\nk log10 .01 10 2 1",
    "condition": "conditionId\nc",
    "observable": "observableId observableFormula noiseFormula\ny x 0.5",
    "measurement": "observableId simulationConditionId time measurement\ny c 1 0.3",
}
V2 = {
    "parameter": "parameterId lowerBound upperBound nominalValue estimate\nk 0.01 10 2 true",
    "observable": V1["observable"],
    "measurement": "observableId experimentId time measurement\ny _ 1 0.3",
}


def as_sbml(text):
    antimony.clearPreviousLoads()
    assert antimony.loadAntimonyString(text) >= 0, antimony.getLastError()
    return antimony.getSBMLString(antimony.getMainModuleName())


@pytest.fixture
def petab_files(tmp_path):
    """Writes a small problem, with the given tables in place of its own. Spaces part cells; _ is a blank."""

    def write(version=1, model=MODEL, **tables):
        tables = (V1 if version == 1 else V2) | tables
        (tmp_path / "model.xml").write_text(as_sbml(model))
        for kind, text in tables.items():
            rows = [["" if cell == "_" else cell for cell in line.split()] for line in text.splitlines()]
            (tmp_path / f"{kind}.tsv").write_text("".join("\t".join(row) + "\n" for row in rows))
        listing = {f"{kind}_files": [f"{kind}.tsv"] for kind in tables}
        if version == 1:
            parameters = listing.pop("parameter_files")[0]
            listing = {"parameter_file": parameters, "problems": [{"sbml_files": ["model.xml"], **listing}]}
        else:
            listing["model_files"] = {"m": {"location": "model.xml", "language": "sbml"}}
        (tmp_path / "problem.yaml").write_text(yaml.safe_dump({"format_version": version, **listing}))
        return tmp_path / "problem.yaml"

    return write
