import pytest

from engine.errors import InputError
from engine.problem.petab.load import load_petab

PARAMETERS = "parameterId parameterScale lowerBound upperBound nominalValue estimate\n"
PRIORS = "parameterId lowerBound upperBound estimate priorDistribution priorParameters\n"
OBSERVABLES = "observableId observableFormula noiseFormula observableTransformation\n"
READINGS = "observableId simulationConditionId time measurement noiseParameters\ny c 1 1 _\n"
CHANGES, PERIODS = "conditionId targetId targetValue\n", "experimentId time conditionId\n"


@pytest.mark.parametrize(
    ("version", "tables", "message"),
    [
        (1, {"parameter": PARAMETERS + "kk lin 0 1 1 1"}, "parameter.tsv, row 2.*'kk'.*Did you mean 'k'"),
        (1, {"parameter": PARAMETERS + "k lin 0 1 1 1\nk lin 0 1 1 0"}, "parameter.tsv, row 3.*twice"),
        (1, {"parameter": PARAMETERS + "k lin 2 1 1 1"}, "parameter.tsv, row 2.*lower bound"),
        (1, {"parameter": PARAMETERS + "k log -1 1 1 1"}, "parameter.tsv, row 2.*negative"),
        (1, {"parameter": PARAMETERS + "k ln 1 2 1 1"}, "parameter.tsv, row 2.*'ln' is not one of"),
        (1, {"parameter": PARAMETERS + "k lin 1 2 _ 0"}, "parameter.tsv, row 2.*nominalValue.*empty"),
        (1, {"parameter": PARAMETERS + "k lin 1 2 1 maybe"}, "parameter.tsv, row 2.*'maybe'"),
        (2, {"parameter": PRIORS + "k 1 2 true normal 1"}, "parameter.tsv, row 2.*takes 2 numbers"),
        (2, {"parameter": PRIORS + "k 1 2 true normal 1;0"}, "parameter.tsv, row 2.*positive"),
        (2, {"parameter": PRIORS + "k 1 2 true uniform 3;4"}, "parameter.tsv, row 2.*no weight"),
        (1, {"condition": "conditionId uu\nc 1"}, "condition.tsv, row 2.*'uu'.*Did you mean 'u'"),
        (1, {"condition": "conditionId k\nc 1"}, "condition.tsv, row 2.*'k' is in the parameter table"),
        (1, {"condition": "conditionId u u\nc 1 2"}, "condition.tsv, row 2.*twice"),
        (1, {"condition": "conditionId u\nc high"}, "condition.tsv, row 2.*'high' is not in the model"),
        (1, {"observable": OBSERVABLES + "y x+ 1 lin"}, "observable.tsv, row 2.*not a formula"),
        (1, {"observable": OBSERVABLES + "y open(x) 1 lin"}, "observable.tsv, row 2.*no function 'open'"),
        (1, {"observable": OBSERVABLES + "y exp(x,2) 1 lin"}, "observable.tsv, row 2.*2 arguments"),
        (1, {"observable": OBSERVABLES + "y observableParameter2_y 1 lin"}, "observable.tsv, row 2.*gaps"),
        (1, {"observable": OBSERVABLES + "y x 0 lin"}, "measurement.tsv, row 2.*must be positive"),
        (
            1,
            {"observable": "observableId observableFormula\ny x"},
            "observable.tsv.*no 'noiseFormula' column",
        ),
        (1, {"measurement": READINGS + "z c 1 1 _"}, "measurement.tsv, row 3.*no observable 'z'"),
        (1, {"measurement": READINGS + "y d 1 1 _"}, "measurement.tsv, row 3.*no condition 'd'"),
        (1, {"measurement": READINGS + "y c -1 1 _"}, "measurement.tsv, row 3.*before the start"),
        (1, {"measurement": READINGS + "y c 1 NaN _"}, "measurement.tsv, row 3.*a number is needed"),
        (1, {"measurement": READINGS + "y c 1 1 0.1"}, "measurement.tsv, row 3.*0 such placeholders"),
        (
            1,
            {"observable": OBSERVABLES + "y x 1 log", "measurement": READINGS + "y c 1 0 _"},
            "measurement.tsv, row 3.*log scale",
        ),
        (
            1,
            {"observable": OBSERVABLES + "y gain*x 1 lin", "condition": "conditionId gain\nc _\nd 2"},
            "measurement.tsv, row 2.*'gain'",
        ),
        (
            2,
            {"condition": CHANGES + "a u 1\nb u 2", "experiment": PERIODS + "e 0 a\ne 0 b"},
            "experiment.tsv, row 3.*also sets 'u'",
        ),
        (2, {"experiment": PERIODS + "e inf _"}, "experiment.tsv, row 2.*cannot start at inf"),
        (2, {"mapping": "petabEntityId modelEntityId\nlevel xx"}, "mapping.tsv, row 2.*no 'xx'"),
    ],
)
def test_a_broken_table_is_refused_by_file_and_row(petab_files, version, tables, message):
    with pytest.raises(InputError, match=message):
        load_petab(petab_files(version, **tables))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("language: sbml", "language: pysb", "'pysb' are not supported"),
        ("location: model.xml", "location: https://example.invalid/model.xml", "nothing is fetched"),
        ("location: model.xml", "location: lost.xml", "'lost.xml', but there is no such file"),
        ("model_files:", "model_files:\n  other: {language: sbml, location: model.xml}", "2 models"),
        ("format_version: 2", "format_version: 3", "format '3' is unknown"),
        ("format_version: 2", "", "no 'format_version'"),
        ("format_version: 2", "format_version: [2", "line .*not valid YAML"),
        ("format_version: 2", "format_version: &a 2\nid: *a", "aliases"),
        ("format_version: 2", "format_version: 2\nextensions: {nn: {version: '1', required: true}}", "'nn'"),
        ("measurement_files", "measurements", "measurement"),
    ],
)
def test_a_broken_or_unsupported_listing_is_refused(petab_files, old, new, message):
    path = petab_files(2)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=f"problem.yaml.*{message}"):
        load_petab(path)
