"""An export passes the library's linter, and reads back to the same likelihood."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from petab import v1, v2
from scipy import stats

import edentui
from benchmarks.petab_data import published, suite_cases
from edentui.cli.export import export
from engine.errors import InputError
from engine.exchange.evaluate import evaluate_nominal
from engine.exchange.export.write import export_problem
from engine.fit.posterior import Posterior
from engine.model.expr import ZERO, number, symbol
from engine.model.load import load_model
from engine.model.model import Model
from engine.model.protocol import Change, Protocol, Step, TimedStep, input_symbol
from engine.problem.observation import DataSet, Measured, Noise, Series
from engine.problem.petab.load import load_petab
from engine.problem.petab.priors import log_density
from engine.problem.problem import Density, Problem, Unknown

MODEL = """
function hill(k, x)
  x / (k + x)
end
compartment cell = 2; species S in cell, P in cell
make: => S; feed; turn: S => P; flux * cell; lose: P => ; k * P * cell
flux := v * hill(1.5, S); S = 4; P = S / 8; feed = 0.4; v = 2; k = 0.3; half = k / 2
"""
VALUES = {"k": 0.7, "v": 1.1, "S": 3.0, "gain": 1.5, "gain[first]": 0.8, "gain[second]": 1.9}
NOISE = Noise(absolute=number(0.1), relative=number(0.2))
K, P = symbol("k"), symbol("P")


@pytest.fixture(scope="module")
def problem(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.ant"
    path.write_text(MODEL)
    unknowns = (Unknown("k", 0.01, 10, True), Unknown("v", 0.01, 10, True, Density("norm", (), 0.2, 1, True)))
    return Problem("test", load_model(path), unknowns, ("k", "v"))


def result(protocol=Protocol(), noise=NOISE, formula=P, name="first", censored=(0, 0, 0, 0)):  # noqa: B008
    series = Series("a b+c", protocol, "P", formula, noise, np.array([0.0, 1, 2, 3]))
    return DataSet(name, (Measured(series, np.array([0.5, 1, 2, 1.5]), np.array(censored, np.int8)),))


def change(target, kind, value):
    return Change(target, kind, number(value) if isinstance(value, int | float) else value)


def assert_valid(path, version):
    with warnings.catch_warnings(action="ignore"):
        if version == 1:
            assert not v1.lint_problem(v1.Problem.from_yaml(path))
        else:
            assert not (issues := v2.Problem.from_yaml(path).validate()).has_errors(), str(issues)


def round_trip(problem, data, folder, values=VALUES, lint=True, **options):
    exported = export_problem(problem, data, values, **options)
    path = exported.write(folder)
    if lint:
        assert_valid(path, exported.version)
    expected = Posterior(problem, data).evaluate(values)
    assert evaluate_nominal(load_petab(path)).llh == pytest.approx(expected.llh, rel=1e-6)
    return exported


@pytest.mark.parametrize(
    ("protocol", "version"),
    [
        (Protocol((change("k", "set", 0), change("S", "scale", 2), change("feed", "scale", 3))), 1),
        (Protocol((change("flux", "scale", 0.2), change("lose", "scale", 2))), 1),
        (Protocol((change("k", "scale", 5), change("v", "set", 2 * K), change("cell", "scale", 2))), 2),
        (Protocol((), (Step(0, (change("S", "add", 5),)),)), 1),
        (
            Protocol(
                (), tuple(Step(t, (change("S", "add", 5), change("k", "scale", 2))) for t in (0, 1, 2.5))
            ),
            2,
        ),
        (
            Protocol(
                (), (Step(1, (change("flux", "scale", 0.5), change("P", "set", 9))),), read_after_steps=True
            ),
            2,
        ),
        (
            Protocol(
                (change("v", "set", 3),), (Step(0, (change("feed", "scale", 2),)),), preequilibrate=True
            ),
            1,
        ),
        (Protocol((), (Step(0, (change("S", "add", 2),)),), preequilibrate=True), 2),
        (Protocol((), (Step(0, (change("k", "set", 2),)),), preequilibrate=True), 2),
        (Protocol(start=-1), 2),
    ],
)
def test_protocols(problem, tmp_path, protocol, version):
    data = [result(protocol, formula=P + symbol("half")), result(name="second")]
    assert round_trip(problem, data, tmp_path).version == version


@pytest.mark.parametrize("preequilibrate", [False, True])
@pytest.mark.parametrize(
    ("at", "over", "made"),
    [
        (number(0.5), number(1.5), change("S", "add", input_symbol("dose"))),
        (input_symbol("dose") / 8, K, change("S", "add", 5)),
        (number(0), number(1), change("feed", "add", 1)),
        (number(1), number(1), change("k", "add", 1)),
        (K, ZERO, change("S", "add", 5)),
        (2 * K, ZERO, change("v", "scale", 3)),
        (K, number(2), change("P", "add", input_symbol("dose"))),
    ],
)
def test_inputs_infusions_and_lags(problem, tmp_path, at, over, made, preequilibrate):
    start = (change("S", "set", input_symbol("dose")),)
    protocol = Protocol(
        start, (), preequilibrate, timed=(TimedStep(at, (made,), over),), inputs=(("dose", 4.0),)
    )
    data = [result(protocol), result(replace(protocol, inputs=(("dose", 6.0),)), name="second")]
    round_trip(problem, [*data, result(name="third")], tmp_path)


@pytest.mark.parametrize("model", ["P' = -k*P", "compartment c = 2; species $P in c; P -> ; k", "P = 1 + k"])
def test_an_infusion_of_what_no_reaction_makes(tmp_path, model):
    (tmp_path / "own.ant").write_text(f"P = 1; k = 1; {model}")
    problem = Problem("test", load_model(tmp_path / "own.ant"), (Unknown("k", 0.01, 10, True),), ("k",))
    protocol = Protocol(timed=(TimedStep(number(0.5), (change("P", "add", 3),), number(2)),))
    round_trip(problem, [result(protocol)], tmp_path)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    "noise",
    [
        Noise(absolute=number(0.3), floor=0.0),
        Noise(relative=K),
        Noise("laplace", absolute=K),
        Noise(scale="log10", absolute=number(0.3)),
        Noise("laplace", "log10", absolute=K),
    ],
)
def test_noise_and_priors(problem, tmp_path, noise, version):
    round_trip(problem, [result(noise=noise)], tmp_path, version=version)
    for ours, read in zip(
        problem.unknowns, load_petab(tmp_path / "problem.yaml").problem.unknowns, strict=True
    ):
        assert replace(read, density=None) == replace(ours, density=None)
        for value in (0.02, 1, 7):
            assert log_density(read, value) == pytest.approx(log_density(ours, value))


@pytest.mark.parametrize("version", [1, 2])
def test_initial_values_per_result_unknowns_and_reveals(problem, tmp_path, version):
    extra = (Unknown("S", 1, 9, False), Unknown("gain", 0.1, 10, True, per_result=True))
    problem = replace(
        problem, model=problem.model.with_parameters({"gain": 1}), unknowns=problem.unknowns + extra
    )
    exact = Series("", Protocol(), "k", K, Noise("exact"), np.zeros(1))
    data = [result(formula=symbol("gain") * P, name=name) for name in ("first", "second")]
    data.append(DataSet("binding", (Measured(exact, np.array([VALUES["k"]]), np.zeros(1, np.int8)),)))
    members = {"v": np.array([1.0, 2.0]), "gain[first]": np.array([0.5, 0.25])}
    exported = round_trip(problem, data, tmp_path, version=version, version_space=members)
    assert list(load_petab(tmp_path / "problem.yaml").nominal) == [
        "v",
        "S_initial",
        "gain_first",
        "gain_second",
    ]
    assert exported.files["version_space.tsv"] == "v\tgain_first\n1\t0.5\n2\t0.25\n"


def test_a_model_that_never_was_sbml(tmp_path):
    shut, flux = symbol("shut state"), K * symbol("shut state")
    initial = {"shut state": number(1), "2": ZERO, "k": number(1)}
    model = Model.from_equations("chain", initial, {"shut state": -flux, "2": flux})
    problem = Problem("chain", model, (Unknown("k", 0.1, 10, True),), ("k",))
    round_trip(problem, [result(formula=shut - symbol("2"))], tmp_path)


def test_published_problems_and_the_test_suite(public_data, tmp_path):
    problems = [load_petab(case / f"_{case.name}.yaml") for case in suite_cases(public_data)]
    problems += [published(public_data)[name].petab for name in ("Bachmann", "Brannmark", "Raia", "Zheng")]
    for index, each in enumerate(problems):
        round_trip(each.problem, each.problem.data, tmp_path / str(index), each.nominal, lint=index % 4 == 0)


def test_censored_readings_are_marked_and_the_user_is_told(problem, tmp_path):
    data = [result(censored=(-1, 0, 1, 0))]
    round_trip(problem, data, tmp_path / "marked", VALUES)
    for choice, rows in (("drop", 2), ("mark", 4)):
        exported = export_problem(problem, data, VALUES, censored=choice)
        assert len(load_petab(exported.write(tmp_path / choice)).rows) == rows
        assert "not the run's" in exported.notes[0]
    with pytest.raises(InputError, match=r"cannot express censored.*'first'.*'P' at time 0"):
        export_problem(problem, data, VALUES, censored="refuse")


@pytest.mark.parametrize(
    ("data", "version", "message"),
    [
        ([], None, "no readings"),
        ([result(noise=Noise("count", individuals=5))], None, "counts"),
        ([result(noise=Noise("poisson"))], None, "'first' is poisson"),
        ([result(Protocol(timed=(TimedStep(K, (change("flux", "scale", 2),)),)))], None, "unknown time"),
        ([result(Protocol(start=-1))], 1, "PEtab 1 cannot express"),
    ],
)
def test_what_petab_cannot_express(problem, data, version, message):
    with pytest.raises(InputError, match=message):
        export_problem(problem, data, VALUES, version=version)


def test_an_export_never_replaces_the_users_own_file(problem, tmp_path):
    exported = export_problem(problem, [result()], VALUES)
    (tmp_path / "model.xml").write_text("mine")
    with pytest.raises(InputError, match="exists already"):
        exported.write(tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("model.xml", "mine")]
    with pytest.raises(InputError, match=r"model\.xml exists already"):
        exported.write(tmp_path, overwrite=True)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("model.xml", "mine")]


def test_force_replaces_an_earlier_export_whole(problem, tmp_path):
    export_problem(problem, [result()], VALUES, {"k": np.ones(2)}, version=2).write(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    later = export_problem(problem, [result()], VALUES)
    with pytest.raises(InputError, match="add --force"):
        later.write(tmp_path)
    assert load_petab(later.write(tmp_path, overwrite=True)).starts.version == 1
    assert {path.name for path in tmp_path.iterdir()} == {*later.files, "notes.txt"}


@pytest.mark.parametrize("name", ["model.xml", "problem.yaml", "measurements.tsv"])
def test_force_spares_a_file_that_was_edited_after_the_export(problem, tmp_path, name):
    exported = export_problem(problem, [result()], VALUES)
    exported.write(tmp_path)
    (tmp_path / name).write_text((tmp_path / name).read_text() + "mine\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(InputError, match="not as an earlier export wrote it"):
        exported.write(tmp_path, overwrite=True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_the_command_exports_a_run_with_its_version_space(tmp_path):
    (tmp_path / "model.ant").write_text("x' = -k*x; x = 1; k = 1")
    (tmp_path / "first.csv").write_text("time,x\n1,0.6\n2,0.35\n")
    (tmp_path / "campaign.toml").write_text(
        'title = "Decay"\nmodel = "model.ant"\nbudget = 1\n'
        'data = [{ file = "first.csv", perturbation = "none" }]\n'
        "[parameters]\nk = { bounds = [0.1, 10] }\n[noise]\nabsolute = 0.05\n"
        "[perturbations]\nnone = { price = 0 }\n"
        '[assays]\nlook = { price = 1, observe = ["x"], times = [3] }\n'
    )
    study = edentui.load_campaign(tmp_path / "campaign.toml").start(tmp_path / "run", seed=1)
    while proposal := study.ask():
        study.tell(proposal, {"time": [3], "x": [0.2]})
    from_python = study.export(tmp_path / "from Python")

    printed = CliRunner().invoke(export, [str(tmp_path / "run"), str(tmp_path / "out")]).stdout
    rates = np.linspace(0.4, 0.7, 30_001)[:, None]
    best = stats.norm.logpdf([0.6, 0.35, 0.2], np.exp(-rates * np.arange(1, 4)), 0.05).sum(axis=1).max()
    assert evaluate_nominal(load_petab(printed.strip())).llh == pytest.approx(best, abs=1e-3)
    assert from_python.read_text() == (tmp_path / "out" / "problem.yaml").read_text()  # with all checksums
    members = np.loadtxt(tmp_path / "out" / "version_space.tsv", skiprows=1)
    assert members == pytest.approx(np.loadtxt(tmp_path / "run" / "version_space.csv", skiprows=1), rel=1e-5)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    "noise", [NOISE, Noise(absolute=number(0.1)), Noise("laplace", "log10", absolute=symbol("k"))]
)
def test_a_mean_keeps_the_weight_of_its_replicates(problem, tmp_path, noise, version):
    (single,) = result(noise=noise).measured
    means = DataSet("first", (replace(single, mean_of=np.array([3, 1, 3, 8])),))
    round_trip(problem, [means], tmp_path, version=version)


def test_the_notes_name_a_gain_by_result_and_a_dropped_reading(tmp_path):
    (tmp_path / "model.ant").write_text("x' = -k*x; x = 1; k = 1")
    for day, gain in {"monday": 0.85, "friday": 1.15}.items():
        rows = "".join(f"{time},{gain * np.exp(-0.2 * time):.4f}\n" for time in range(8))
        (tmp_path / f"{day}.csv").write_text("time,x\n" + rows)
    (tmp_path / "campaign.toml").write_text("""
        model = "model.ant"
        budget = 1
        data = [
            { file = "monday.csv", perturbation = "wild_type" },
            { file = "friday.csv", perturbation = "wild_type" },
        ]
        parameters.k = { bounds = [0.01, 10] }
        noise = { absolute = 0.01 }
        assays.look = { price = 1, observe = ["x"], times = [3] }
        real_noise.drop = [{ data_set = "friday.csv", observable = "x", time = 2 }]
    """)
    with edentui.load_campaign(tmp_path / "campaign.toml").start(tmp_path / "run", seed=1):
        printed = CliRunner().invoke(export, [str(tmp_path / "run"), str(tmp_path / "out")]).output
    assert "its own gain on x" in printed
    assert "slips: x at 2 in friday.csv" in printed
