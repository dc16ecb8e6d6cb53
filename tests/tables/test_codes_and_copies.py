"""Numbers that are no readings: codes for missing values, rows that were pasted twice, and other units."""

import shutil
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import edentui
from engine.errors import InputError
from engine.problem.campaign import load_campaign
from engine.problem.results.overlap import first_copied_row
from engine.problem.results.units import check_same_units
from engine.record.options import Remedy, UnsettledError

HEADER, *ROWS = (Path(__file__).parent / "lab-results" / "clean.csv").read_text().split()
GROWTH = "time,P|1,0.11|2,{0}|3,0.52|4,{0}|5,1.43"
EVENTS = """
model = "model.ant"
data = { file = "d.csv", doses_into = "S", columns = { M = "DV" }%s }
parameters.vmax = { bounds = [0.01, 100] }
noise = { absolute = 0.05 }
"""


@pytest.mark.parametrize("code", ["-999", "-99", "-9999.9", "9999", "-1", "-9"])
def test_a_code_is_refused_by_name_and_each_answer_is_honoured(hand_in, code):
    with pytest.raises(UnsettledError, match=f"row 3.*{code} looks like a code") as refusal:
        hand_in(GROWTH.format(code), "wild_type/product")
    assert refusal.value.remedies == (Remedy("missing", code), Remedy("missing", "none"))
    without = hand_in(GROWTH.format(code), "wild_type/product", missing=[code])
    assert without.value.tolist() == [0.11, 0.52, 1.43] and without.account["missing"] == 2
    assert hand_in(GROWTH.format(code), "wild_type/product", missing=["none"]).value[1] == float(code)


@pytest.mark.parametrize(
    "values",
    ["-70 -85.5 -99 -92", "120 480 999 1400", "0.1 0.2 >9999 >9999", "1 0 -1 0 1 -1", "0.5 -0.6 -1 -1 0.2"],
)
def test_numbers_that_belong_with_the_others_are_readings(hand_in, values):
    rows = [f"{time},{value}" for time, value in enumerate(values.split(), 1)]
    assert len(hand_in("|".join(["time,P", *rows]), "wild_type/product")) == len(rows)


def test_a_code_is_found_before_units_blanks_and_settings_hide_it(hand_in):
    with pytest.raises(UnsettledError, match="-999 looks"):
        hand_in("time,S (nM),M|1,8100,1|2,-999,2|4,3600,3")
    with pytest.raises(UnsettledError, match="-99 looks"):
        hand_in("time,P,T|1,0.1,300|2,0.2,-99", "wild_type/product")
    plate = "Time,A1,A2|0:00:00,0.04,0.11|1:00:00,0.04,-999|2:00:00,0.05,0.52"
    wells = "wells,perturbation|A1,blank|A2,wild_type"
    with pytest.raises(UnsettledError, match="well A2: -999 looks"):
        hand_in(plate, "wild_type/product", wells)
    assert hand_in(plate, "wild_type/product", wells, missing=["-999"]).value == pytest.approx([0.07, 0.47])


@pytest.mark.parametrize("rows", [ROWS * 2, sorted(ROWS * 2), ROWS * 3, ROWS + ROWS[:4]])
def test_rows_that_were_pasted_twice_are_refused(hand_in, rows):
    with pytest.raises(UnsettledError, match=r"repeat earlier ones.*--new"):
        hand_in("|".join([HEADER, *rows]))


def test_rows_that_are_labelled_as_replicates_are_replicates(hand_in):
    rows = [f"{row},{label}" for label in "12" for row in ROWS]
    assert len(hand_in("|".join([f"{HEADER},replicate", *rows]))) == 24


@pytest.mark.parametrize("times", [4, 12, 100])
def test_true_replicates_that_are_coarsely_rounded_are_seldom_taken_for_copies(times):
    rng, keys = np.random.default_rng(times), np.repeat(np.arange(times), 2)
    level = 0.1 + 0.8 * keys[:, None] / times
    files = ((level + 0.01 * rng.normal(size=level.shape)).round(2) for _ in range(500))
    assert sum(first_copied_row(keys.tolist(), values) is not None for values in files) <= 1


def test_replicates_whose_noise_is_under_the_last_digit_are_no_copies_unless_pasted():
    rng, keys = np.random.default_rng(0), np.repeat(np.arange(97), 2).tolist()
    growth = 0.05 + 1 / (1 + np.exp(8 - np.array(keys)[:, None] / 6))
    files = [(growth + 0.0005 * rng.normal(size=growth.shape)).round(3) for _ in range(100)]
    assert all(first_copied_row(keys, values) is None for values in files)
    assert first_copied_row(keys * 2, np.tile(files[0], (2, 1))) is not None


@pytest.mark.parametrize(
    ("one", "other", "agree"),
    [
        ("ng/ml", "ng/mL", True),
        ("mg/L", "µg/mL", True),
        ("RFU", "rfu", True),
        ("mg/L", "mg/mL", False),
        ("mM", "mm", False),
        ("RFU", "RLU", False),
    ],
)
def test_results_may_spell_one_unit_in_two_ways(one, other, agree):
    new, held = (SimpleNamespace(name="first", units={"P": unit}) for unit in (one, other))
    with nullcontext() if agree else pytest.raises(InputError, match="but first has it in"):
        check_same_units(new, [held], "second.csv")


def test_an_event_table_is_held_to_the_same(lab_folder, tmp_path):
    def load(rows, keys=""):
        shutil.copy(lab_folder / "model.ant", tmp_path)
        (tmp_path / "d.csv").write_text("\n".join(["ID,TIME,AMT,DV,T", *rows]))
        (tmp_path / "campaign.toml").write_text(EVENTS % keys)
        return load_campaign(tmp_path / "campaign.toml").problem.data[0].measured[0].values.tolist()

    rows = ["1,0,10,.,300", "1,1,.,1.234,300", "1,2,.,2.345,300", "1,3,.,1.876,300"]
    for last in "1,4,.,-99,300", "1,4,.,.,-99":
        with pytest.raises(InputError, match=r'row 6.*missing = "-99"'):
            load([*rows, last])
        assert load([*rows, last], ", missing = -99") == [1.234, 2.345, 1.876]
    with pytest.raises(InputError, match="repeat earlier ones"):
        load(sorted(rows * 2))
    assert len(load(sorted(rows * 2), ", new = true")) == 6


def test_a_unit_that_the_campaign_does_not_state_is_never_mixed_with_another(lab_folder, tmp_path):
    shutil.copy(lab_folder / "model.ant", tmp_path)
    text, file = (lab_folder / "campaign.toml").read_text(), tmp_path / "campaign.toml"
    file.write_text(text)
    with edentui.load_campaign(file).start(tmp_path / "run", version_space=50, workers=1, seed=1) as study:
        study.result()
        with pytest.raises(InputError, match=r"P in nM.*orders of magnitude.*units\.P"):
            study.tell("wild_type/end", {"time": [6], "P (nM)": [8620]})
        study.tell("wild_type/end", {"time": [6, 6], "P (µM)": [8.62, -999]}, missing=-999)
        with pytest.raises(InputError, match="P in mM, but wild_type/end has it in µM"):
            study.tell("inhibitor/end", {"time": [6], "P (mM)": [0.0021]})
        file.write_text(f'units.P = "nM"\n{text}')
        with pytest.raises(InputError, match="P in nM, but the result wild_type/end is recorded in µM"):
            study.amend(file)
        file.write_text(f'units.P = "µM"\n{text}')
        study.amend(file)
        assert "converted from mM to µM" in study.tell("inhibitor/end", {"time": [6], "P (mM)": [0.0021]})
