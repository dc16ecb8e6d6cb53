"""What a table says outside its readings: units of settings, sizes of means, dates, and remarks."""

import re

import pytest

from engine.errors import InputError
from engine.problem.campaign import load_campaign
from engine.problem.results import read_result
from engine.record.options import Options

ONE = "wild_type/product"
PLATE = [["Time (h)", "A1", "A2"], [1, 5, 6], [2, 7, 8]]


def test_a_setting_with_a_unit_needs_the_models(hand_in):
    text = "time,Enzyme (nM),P|1,500,5|2,500,6"
    with pytest.raises(InputError, match=r"units.enzyme.*--column 'enzyme=Enzyme \(nM\)'"):
        hand_in(text, ONE)
    assert hand_in(text, ONE, columns={"enzyme": ["Enzyme (nM)"]}).conditions["enzyme"].tolist() == [500, 500]
    with pytest.raises(InputError, match=r"units\.enzyme"):
        hand_in(PLATE, ONE, "well,perturbation,enzyme (nM)|A1,wild_type,500")


def with_units(folder, units, more=""):
    (folder / "units.toml").write_text(
        f"units = {{ {units} }}\n{more}\n{(folder / 'campaign.toml').read_text()}"
    )
    return load_campaign(folder / "units.toml").problem


@pytest.mark.parametrize(
    ("units", "cause"), [('enzym = "µM"', "Did you mean 'enzyme'"), ('S = "mM"', "Keep one")]
)
def test_stated_units_are_checked(lab_folder, units, cause):
    with pytest.raises(InputError, match=cause):
        with_units(lab_folder, units)


def test_settings_are_converted(lab_folder):
    stated = with_units(lab_folder, 'enzyme = "µM", T = "K"')

    def read(rows, **options):
        readings = read_result(stated, stated.experiments[ONE], rows, Options(**options))
        return {name: set(values.tolist()) for name, values in readings.conditions.items()}

    rows = [["time", "enzyme", "enzyme unit", "T (°C)", "P"], [1, 500, "nM", 37, 5]]
    assert read(rows) == {"enzyme": {0.5}, "T": {310.15}}
    plate = [["well", "perturbation", "enzyme (nM)"], ["A1", "wild_type", 500], ["A2", "wild_type", 250]]
    assert read(PLATE, plate=plate) == {"enzyme": {0.5, 0.25}}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("time,S 1 mM,S 2 mM,M|0.5,9,1,1|1,8,2,2", "'1 mM' is an amount"),
        ("time,S (10 mM),M|0.5,9,1|1,8,2", "'10 mM' is an amount"),
        ("time,enzyme (log10),S,M|0.5,-1,9,1", "transformed"),
        ("All concentrations in mM|time,S,M|0.5,9,1", "speaks of mM"),
        ("time,S,M|0.5,9,1||S in mM", "speaks of mM"),
        ("time,S,M,,time,S,M|0.5,9,1,,0.5,3,4", "a second table"),
        ("run,time,S,M|dose1,0.5,9,1|dose10,0.5,1,5", "no replicates"),
    ],
)
def test_refusals(hand_in, text, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        hand_in(text)


@pytest.mark.parametrize(
    "text",
    [
        "Time course (minutes)|time,S,M|30,9,1|90,8,2",
        "time,S,M|30,9,1|90,8,2||times in minutes",
        "Integration time in ms|All in µM|time,S,M|0.5,9,1|1.5,8,2",
        '"Time, min",S in µM,M|30,9,1|90,8,2',
        "Time after dose (min),S,sigma_S,M|30,9,0.3,1|90,8,0.2,2",
        "Zeit (Std.),mean(S),sd(S),M|0.5,9,0.3,1|1.5,8,0.2,2",
        "time,S,M|0h30,9,1|1h30,8,2",
        "species,30 min,1.5 h|S,9,8|M,1,2",
        "replicate 1,,,,replicate 2|time,S,M,,time,S,M|0.5,9,1,,0.5,,|1.5,,,,1.5,8,2",
    ],
)
def test_spellings(hand_in, text):
    readings = hand_in(text)
    found = set(zip(readings.observable, readings.time, readings.value, strict=True))
    assert found == {("S", 0.5, 9), ("S", 1.5, 8), ("M", 0.5, 1), ("M", 1.5, 2)}


def test_the_size_of_a_mean_may_stand_in_its_heading(hand_in):
    assert hand_in("time,S mean (n=3),S SD,M|0.5,9,0.2,1").mean_of.tolist() == [3, 1]


@pytest.mark.parametrize("days", [("2026-03-14", "2026-03-15"), ("14.03.2026", "15.03.2026")])
def test_dates_go_with_the_times_of_day(hand_in, days):
    text = f"date,time,P|{days[0]},9:30,5|{days[1]},11:00,6"
    assert hand_in(text, ONE, time_zero="2026-03-14 09:00").time.tolist() == [0.5, 26]


def test_days_that_restart_the_hours_are_not_to_be_ignored(hand_in):
    with pytest.raises(InputError, match="whole time since the start") as refusal:
        hand_in("day,hour,P|0,4,5|0,8,6|1,2,7", ONE, columns={"time": ["hour"]})
    assert "--ignore" not in str(refusal.value)


def test_an_event_tables_units_are_honoured(lab_folder):
    def data(header, units):
        (lab_folder / "events.csv").write_text(f"ID,TIME,{header},DV\n1,0,5,500,.\n1,1,.,500,2\n")
        entry = 'data = [{ file = "events.csv", doses_into = "M", columns = { GFP = "DV" } }]'
        return with_units(lab_folder, units, entry).data[0].measured[0].series.conditions

    assert data("AMT (mg),enzyme (nM)", 'enzyme = "µM", M = "mg/L"') == {"enzyme": 0.5}
    with pytest.raises(InputError, match=r"units\.enzyme"):
        data("AMT,enzyme (nM)", "")
    with pytest.raises(InputError, match="Give the doses in mg"):
        data("AMT (g),enzyme", 'M = "mg/L"')


@pytest.mark.parametrize("name", ["L", "M", "g"])
def test_a_quantity_that_is_spelled_like_a_unit_has_none(campaign_from, name):
    campaign = """budget = 1
        data = [{ file = "d.csv", perturbation = "wild_type" }]
        parameters.k = { bounds = [0.5, 2] }
        noise = { absolute = 0.1 }
        assays.a = { price = 1, observe = ["x"], times = [1] }"""
    model = f"x' = {name} - k * x; x = 0; k = 1; {name} = 0"
    (data,) = campaign_from(model, campaign, d=f"time,{name},x\n1,2,1.3\n1,5,3.2\n").problem.data
    assert [each.series.conditions for each in data.measured] == [{name: 2}, {name: 5}]
