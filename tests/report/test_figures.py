"""The figures: their numbers against arithmetic, and their look against what must be legible."""

import csv
import io
import json
import math
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import edentui
from edentui.cli.main import eden
from edentui.report.figures import fit, intervals
from edentui.report.figures.chart import Chart
from edentui.report.figures.drawing import figure_of, saved, wrapped
from engine.record.curves import Curve

LINE = """
model = "line.ant"
budget = 0
time_unit = "h"
data = [{{ file = "line.csv" }}]
[parameters]
k = {{ bounds = [0.1, 10] }}
[observables]
"{name}" = {{ formula = "x", unit = "mM" }}
[noise]
absolute = 0.1
"""
TIMES = np.arange(1.0, 13)
VALUES = 2 * TIMES + 0.1 * np.random.default_rng(3).standard_normal(12)
SMALL = {"seed": 1, "workers": 1, "version_space": 100}


def line_study(folder, values=VALUES, name="y"):
    (folder / "line.ant").write_text("x = 0; x' = k; k = 1")
    (folder / "line.csv").write_text(f"time,{name}\n" + "".join(map("{},{}\n".format, TIMES, values)))
    (folder / "campaign.toml").write_text(LINE.format(name=name))
    study = edentui.load_campaign(folder / "campaign.toml").start(folder / "run", **SMALL)
    study.result()
    return study


@pytest.fixture(scope="module")
def line(tmp_path_factory):
    with line_study(tmp_path_factory.mktemp("line")) as study:
        yield study


def rows_of(path):
    return list(csv.DictReader(io.StringIO(path.read_text("utf-8-sig"))))


def curve(times, source="a", observable="x", readings=((), (), ()), level=1.0, **rest):
    bands = level * np.outer([0.9, 1, 1.1], np.ones(len(times)))
    return Curve(
        source, "measured", "wt", observable, np.array(times), bands, bands, np.array(readings), **rest
    )


def drawn(*curves):
    return figure_of(fit.of_curves(curves, []), ticks_now=True)


def labels(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def test_the_files_hold_the_least_squares_residuals(line, tmp_path):
    done = CliRunner().invoke(eden, ["report", str(line.directory), "--figures", str(tmp_path / "paper")])
    assert done.exit_code == 0, done.output
    captions = json.loads((tmp_path / "paper" / "figures.json").read_text())["eden_figures"]
    assert list(captions) == ["fit", "intervals", "corner", "hidden", "progress"]
    for name in captions:
        assert (tmp_path / "paper" / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        assert b"<svg" in (tmp_path / "paper" / f"{name}.svg").read_bytes()

    slope = TIMES @ VALUES / (TIMES @ TIMES)
    residuals = (VALUES - slope * TIMES) / 0.1
    readings = [row for row in rows_of(tmp_path / "paper" / "fit.csv") if row["row"] == "reading"]
    found = np.array([[row[key] for key in ("time (h)", "value", "residual")] for row in readings], float)
    assert pytest.approx(np.array([TIMES, VALUES, residuals]), abs=0.01) == found.T
    assert {row["unit"] for row in readings} == {"mM"}

    [axes] = line.plot("fit").axes
    assert (axes.get_ylabel(), axes.child_axes[0].get_xlabel()) == ("y (mM)", "time (h)")
    assert float(axes.get_title().split("χ² = ")[1].split()[0]) == pytest.approx(
        residuals @ residuals, rel=0.01
    )
    assert [float(row["k"]) for row in rows_of(tmp_path / "paper" / "corner.csv")] == line.members[
        "k"
    ].tolist()


def test_figures_replace_their_own_files_and_no_others(line, tmp_path):
    (tmp_path / "fit.csv").write_text("a lab result")
    with pytest.raises(edentui.InputError, match=r"fit\.csv is not one of EDEN"):
        line.report(figures=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["fit.csv"]

    (tmp_path / "fit.csv").rename(tmp_path / "mine.csv")
    (tmp_path / "figures.json").write_text('{"eden_figures": {"fit-7": "", "../outside": ""}}')
    for stale in (tmp_path / "fit-7.svg", tmp_path.parent / "outside.svg"):
        stale.touch()
    line.report(figures=tmp_path)
    assert (tmp_path / "mine.csv").read_text() == "a lab result" and (
        tmp_path.parent / "outside.svg"
    ).exists()
    assert not (tmp_path / "fit-7.svg").exists()
    assert (tmp_path / "methods.txt").read_text("utf-8").strip() == line.methods()


def test_a_slip_stays_out_of_chi2_and_does_not_flatten_its_series(tmp_path):
    with line_study(tmp_path, np.where(TIMES == 5, 1000 * VALUES, VALUES)) as study:
        [axes] = study.plot("fit").axes
        assert "for 11 readings" in axes.get_title() and axes.get_ylim()[1] < 30
        assert [float(text.get_text()) for text in axes.texts] == [pytest.approx(1000 * VALUES[4], rel=1e-3)]
        assert "left out 1 reading as outlying" in study.methods()


def test_two_gels_of_one_observable_have_their_own_names_and_axes(tmp_path):
    """PEtab tells gels apart only by their scaling parameters."""
    tables = {
        "conditions": ["conditionId\tk", "low\t1", "high\t2"],
        "observables": [
            "observableId\tobservableFormula\tnoiseFormula",
            "band\tobservableParameter1_band * x\t0.1",
        ],
        "parameters": [
            "parameterId\tparameterScale\tlowerBound\tupperBound\tnominalValue\testimate",
            *(f"{gel}\tlog10\t0.01\t10000\t1\t1" for gel in ("dim", "bright")),
        ],
        "measurements": [
            "observableId\tsimulationConditionId\ttime\tmeasurement\tobservableParameters",
            *(
                f"band\t{lane}\t3\t{3 * k * scale}\t{gel}"
                for gel, scale in (("dim", 1), ("bright", 1000))
                for lane, k in (("low", 1), ("high", 2))
            ),
        ],
    }
    for name, lines in tables.items():
        (tmp_path / f"{name}.tsv").write_text("\n".join(lines) + "\n")
    import antimony

    antimony.loadAntimonyString("model line; x = 0; x' = k; k = 1; end")
    (tmp_path / "line.xml").write_text(antimony.getSBMLString("line"))
    files = {f"{kind}_files": [f"{kind}s.tsv"] for kind in ("condition", "observable", "measurement")}
    problem = {"format_version": 1, "parameter_file": "parameters.tsv"}
    (tmp_path / "p.yaml").write_text(
        json.dumps(problem | {"problems": [files | {"sbml_files": ["line.xml"]}]})
    )
    (tmp_path / "campaign.toml").write_text('petab = "p.yaml"\nbudget = 0\ntargets = ["dim"]\n')
    with edentui.load_campaign(tmp_path / "campaign.toml").start(tmp_path / "run", **SMALL) as study:
        dim, bright = study.plot("fit").axes
    assert dim.get_title().startswith("dim, at time 3") and bright.get_title().startswith("bright, at time 3")
    assert labels(dim.child_axes[0].xaxis) == ["low", "high"]
    assert dim.get_ylim()[1] < 7 and bright.get_ylim()[0] > 2000


def test_series_that_would_look_alike_are_numbered():
    weak, strong = drawn(curve([0, 1.0]), curve([0, 1.0], level=1000)).axes
    assert (weak.get_title(), strong.get_title()) == ("a, wt (1 of 2)", "a, wt (2 of 2)")
    assert weak.get_ylim()[1] < 2


def test_readings_over_many_decades_get_a_log_axis():
    times = np.arange(8.0)
    [axes] = drawn(curve(times, readings=[times, 10**-times, 0 * times])).axes
    assert axes.get_yscale() == "log" and axes.get_ylim()[0] < 1e-7


@pytest.mark.parametrize("name", [r"$\frac{$", "</text><script/>", "$a$ 蛋白", "=cmd()"])
def test_a_name_is_plain_text(name):
    from engine.tables.write import csv_bytes

    report = {"name": name, "estimate": 1, "low": 0.01, "high": 100, "log": True, "target": True}
    chart = Chart("intervals", "", [intervals._panel([report])])
    figure = figure_of(chart)
    assert b"<script" not in saved(figure, "svg") and saved(figure, "pdf")
    assert labels(figure.axes[0].yaxis) == [name] and {"0.1", "10"} <= set(labels(figure.axes[0].xaxis))
    assert b"\n=" not in csv_bytes(chart.table())


@pytest.mark.parametrize(
    ("shown", "label"),
    [
        (curve([np.inf], readings=[[np.inf], [1.0], [0]]), "steady"),
        (curve([0, 5.0], readings=[[5, np.inf], [1.0, 2.0], [-1, 1]]), "steady"),
        (curve([3.0]), "3"),
        (curve([0, 2.0], level=np.nan), "2"),
        (curve([0, 2.0], level=0.0), "2"),
        (curve([0, 2.0], level=1e305), "2"),
        (curve([0, 0.1, 10], readings=[[0, 10], [1.0, 2.0], [0, 0]], dose="L"), "0"),
    ],
)
def test_steady_states_single_times_doses_of_zero_and_failed_solves_are_drawn(shown, label):
    assert label in labels(drawn(shown).axes[0].xaxis)


def test_a_panel_of_100_000_readings_stays_small():
    times = np.linspace(0, 1, 100_000)
    readings = [times, np.random.default_rng(1).normal(1, 0.1, times.size), 0 * times]
    assert len(saved(drawn(curve(times, readings=readings)), "svg", 150)) < 600_000


def test_no_label_leaves_the_figure_or_meets_another_panels():
    long = "medium+blocked/comparison:receptor_band@s0123abcd#12"
    readings, residuals = (
        np.array([[0, 1e5], [-123456.0, 1], [0, 0]]),
        np.array([[1, 1], [-250.0, 3], [0, 0]]),
    )
    one = curve([0, 1e5], long, long, readings, unit="µmol/L", residuals=residuals, chi2=6e4, count=2)
    for count in (1, 7):
        figure = drawn(*(replace(one, variant=f"scale_of_gel_{k}") for k in range(count)))
        boxes = [axes.get_tightbbox() for axes in figure.axes] + [figure.legends[0].get_window_extent()]
        assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
        assert all(box.count_overlaps(boxes) == 1 for box in boxes)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.text("ab_/ :1", max_size=200), st.floats(0.5, 4), st.integers(1, 5))
def test_wrapped_text_fits_and_keeps_its_end(text, inches, lines):
    found = wrapped(text, inches, lines).split("\n")
    assert len(found) <= lines and max(map(len, found)) <= math.ceil(inches / 0.075)
    whole, kept = text.replace(" ", ""), "".join(found).replace(" ", "")
    assert whole.startswith(kept.partition("…")[0]) and whole.endswith(kept.rpartition("…")[2])


def test_a_full_chart_keeps_the_misfits_and_some_of_every_data_set():
    curves = [curve([0, 1.0], source, observable) for source in "ab" for observable in "xyz"]
    chart = fit.of_curves(curves, [{"data_set": "b", "observable": "z"}]).at_most(3)
    assert [panel.names[:2] for panel in chart.panels] == [("a", "x"), ("b", "x"), ("b", "z")]


def test_plot_names_what_it_cannot_draw(line):
    for arguments, cause in [
        (["posterior"], "The kinds are fit, "),
        (["vpc"], "needs readings of several subjects"),
        (["corner", "kk"], "has no 'kk'. It has k"),
        (["fit", "z"], "has no 'z'"),
    ]:
        with pytest.raises(edentui.InputError, match=cause):
            line.plot(*arguments)


def test_a_population_has_its_figures_and_the_range_of_a_new_subject(tmp_path):
    with edentui.load_campaign("warfarin").start(tmp_path / "run", **SMALL) as study:
        page, result = study.report(figures=tmp_path / "paper").read_text(), study.result()
        asked = study.predict("plasma", [8, 1], "oral").plot().axes[0]
        assert len(study.plot("subjects", "2").axes) == 1
    assert (asked.get_xlabel(), asked.get_ylabel()) == ("time (h)", "plasma (mg/L)")
    assert "90% of new subjects" in page and (tmp_path / "paper" / "vpc.pdf").exists()
    rows = rows_of(tmp_path / "paper" / "predictions.csv")
    ranges = np.array([[row["subject_low90"], row["subject_high90"]] for row in rows], float)
    assert ranges == pytest.approx(np.array(result["subject_interval90"]["week"]["plasma"]))
