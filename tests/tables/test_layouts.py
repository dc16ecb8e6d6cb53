"""One result in the layouts that labs write. Each gives the same readings, or a refusal with its cause."""

import datetime
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from engine.errors import InputError
from engine.problem.binding import to_data_set
from engine.problem.results import read_result

CASES = Path(__file__).parent / "lab-tables"
ROWS = [(0.5, 9.12, 0.81), (1, 8.25, 1.45), (2, 6.4, 2.33), (4, 3.41, 2.9), (8, 0.31, 1.37), (16, 0.02, 0.05)]


def table(header, row, before="", after=""):
    """`row` is a format for t, S and M; `m` is the time in minutes, `c` by the clock, and `k` counts."""
    lines = [
        row.format(
            t=t, S=S, M=M, m=round(60 * t), c=f"{int(t)}:{round(60 * t) % 60:02}", k=k, nM=round(1000 * S)
        )
        for k, (t, S, M) in enumerate(ROWS, 1)
    ]
    return "|".join(filter(None, [before, header, *lines, after]))


def triples(readings):
    return sorted(
        zip(readings.observable.tolist(), readings.time.tolist(), readings.value.tolist(), strict=True)
    )


@pytest.mark.parametrize(
    "name",
    [
        "minutes-named",
        "clock",
        "unit-in-cell",
        "german",
        "transposed",
        "mean-and-sd",
        "plus-minus",
        "index-and-time",
        "sd-above",
        "sd-rows",
        "count-column",
        "two-groups",
        "second-block",
    ],
)
def test_the_cases_that_hold_the_clean_readings(hand_in, clean, name):
    assert triples(hand_in(CASES / f"{name}.csv")) == triples(clean)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("minutes-unnamed.csv", "--time-unit min"),
        (
            "two-doses.csv",
            r"'inducer_uM'.*no replicates.*--column NAME=inducer_uM.*--only inducer_uM=VALUE\.$",
        ),
        ("blank-rows.csv", "--only sample=sample.*--column blank=sample"),
        ("never-calculated.xlsx", "never been calculated"),
    ],
)
def test_the_cases_that_are_refused(hand_in, name, cause):
    with pytest.raises(InputError, match=cause):
        hand_in(CASES / name)


def test_the_other_group_of_a_file_answers_its_own_order(hand_in):
    assert triples(hand_in(CASES / "second-block.csv", "inhibitor/pair")) == [
        ("M", 0.5, 0.15),
        ("M", 1, 0.3),
        ("S", 0.5, 9.8),
        ("S", 1, 9.6),
    ]
    readings = hand_in(CASES / "two-groups.csv", "inhibitor/pair")
    assert ("S", 16, 4.4) in triples(readings) and "6 rows of wild_type" in readings.describe()


@pytest.mark.parametrize(
    "text",
    [
        (CASES / "dose-rows.csv").read_text(),
        "ID TIME AMT DV|1 0 100 0|1 1 . 8.187|1 2 . 6.703|1 4 . 4.493|1 8 . 2.019|1 12 . 0.907",
    ],
)
def test_a_dose_is_no_reading(hand_in, text):
    readings = hand_in(text, "wild_type/product")
    assert (
        readings.value.tolist() == [8.187, 6.703, 4.493, 2.019, 0.907]
        and "1 row of doses" in readings.describe()
    )


@pytest.mark.parametrize(
    "text",
    [
        table("Time [min],S,M", "{m} min,{S},{M}"),
        table("time_min,S,M", "{m},{S},{M}"),
        table("Minutes,S,M", "{m},{S},{M}"),
        table("t/min,S,M", "{m},{S},{M}"),
        table("Time in minutes,S,M", "{m},{S},{M}"),
        table("Elapsed time (min),S,M", "{m},{S},{M}"),
        table("time,S,M|min,,", "{m},{S},{M}"),
        table("min,nM,|time,S,M", "{m},{nM},{M}"),
        table("time,S,M", "{m},{S},{M}", "All times are in minutes"),
        table("time,dose,S,M|0,100,0,.", "{t},0,{S},{M}"),
        table("time,S,M|min,nM,", "{m},{nM},{M}"),
        table("time,S,M|(h),[µM],-", "{t},{S},{M}"),
        table("time,unit,S,M", "{m},min,{S},{M}"),
        table("time,S,M", "{c},{S},{M}"),
        table("Time (hh:mm),S,M", "{c},{S},{M}"),
        table("time,S,M", "0 days {c}:00,{S},{M}"),
        table("time,S,M", "{m}min,{nM} nM,{M}"),
        table("time,S (nmol/L),M", "{t},{nM},{M}"),
        table("time,S_nM,M", "{t},{nM},{M}"),
        table("time,[S] (uM),[M]", "{t},{S},{M}"),
        table("time,observable,value,unit", "{t},S,{nM},nM|{t},M,{M},"),
        table("Temps (min);S;M", "{m};{S};{M}").replace(".", ","),
        table("Tiempo,S,M", "{t},{S},{M}"),
        table("时间,S,M", "{t},{S},{M}"),
        table("Zeit [Stunden];S [µM];M", "{t};{S};{M}").replace("|", "\r\n").encode("cp1252"),
        table("Time (h)   S   M", "  {t}  {S} {M} ", "Plate three"),
        table("time S M", "{t} {S} {M}").replace(".", ","),
        table("# time S M", "{t} {S} {M}"),
        table("time,Mean S,SD S,Mean M,SD M", "{t},{S},0.3,{M},0.1"),
        table("time,S,SD,M,SD", "{t},{S},0.3,{M},0.1"),
        table("time,S (mean),S (s.e.m.),M (mean),M (s.e.m.)", "{t},{S},0.3,{M},0.1"),
        table("time,S mean (µM),S stdev (µM),S CV,avg_M,M.se", "{t},{S},0.3,{k},{M},0.1"),
        table("time,S (mean ± SD),M", "{t},{S}±0.3,{M} +/- 0.1"),
        table("time,S,,M,|,mean,SD,mean,SD", "{t},{S},0.3,{M},0.1"),
        table(",S,,M,|time,mean,SD,mean,SD", "{t},{S},0.3,{M},0.1"),
        table(",S,S,M,M|time (min),Mean,SEM,Mean,SEM", "{m},{S},0.3,{M},0.1"),
        table(",Mean,,SD,|time,S,M,S,M", "{t},{S},{M},0.3,0.1"),
        table(",inhibitor,,Wild type,|time,S,M,S,M", "{t},7,7,{S},{M}"),
        table("time,S_wild_type,S_inhibitor,wild_type M", "{t},{S},7,{M}"),
        table("time,S,S_mean,M", "{t},{S},5,{M}"),
        table("time,replicate,S,M", "{t},1,{S},{M}|{t},mean,7,7|{t},SD,1,1"),
        table("time,S,M", "{t},{S},{M}", after="Mean,4.6,1.5|SD,3.9,1|Total,27,9"),
        table("time,S,M", "{t},{S},{M}", "Operator,Kim|Time,12:30", "|Measured twice, see notebook"),
        table("No.,Sample ID,time,S,M,lot", "{k},X00{k},{t},{S},{M},A7"),
        table("Time point,Time (min),Time (h),S,M", "T{k},{m},{t},{S},{M}"),
        table("time,S,M", "{t},{S},{M}", "Treatment: wild_type", "|inhibitor|time,S,M|1,7,7|2,7,7"),
        "Title||Time (min),30,60,120,240,480,960|S,9.12,8.25,6.4,3.41,0.31,0.02|S SD,1,1,1,1,1,1|"
        "M,0.81,1.45,2.33,2.9,1.37,0.05",
        ",0.5 h,1 h,2 h,4 h,8 h,16 h|S,9.12,8.25,6.4,3.41,0.31,0.02|M,0.81,1.45,2.33,2.9,1.37,0.05",
        "Zeit,0.5,1,2,4,8,16|S,9.12,8.25,6.4,3.41,0.31,0.02|M,0.81,1.45,2.33,2.9,1.37,0.05",
        "time,S,M|09:30,9.12,0.81|10:00,8.25,1.45|11:00,6.4,2.33|13:00,3.41,2.9|17:00,0.31,1.37|"
        "01:00,0.02,0.05",
    ],
)
def test_spellings_of_the_clean_result(hand_in, clean, text):
    assert hand_in(text) == clean


def test_workbooks_and_data_frames(hand_in, clean, xlsx):
    days = [["time", "S", "M"], *([t / 24, S, M] for t, S, M in ROWS)]
    assert (
        hand_in(xlsx(days, formats={"A": "h:mm:ss"})) == clean == hand_in(xlsx(days, formats={"A": "[h]:mm"}))
    )
    late = hand_in(xlsx([["time", "P"], [1, 1], [1.25, 2]], formats={"A": "h:mm:ss"}), "wild_type/product")
    assert late.time.tolist() == [24, 30]
    merged = [
        ["Assay"],
        ["time", "S", "", "M", ""],
        ["", "mean", "SD", "mean", "SD"],
        *([t, S, 1, M, 1] for t, S, M in ROWS),
    ]
    assert hand_in(xlsx(merged, ["A1:E1", "A2:A3", "B2:C2", "D2:E2"])) == clean
    frame = pd.DataFrame(
        [(datetime.timedelta(hours=t), S, M) for t, S, M in ROWS], columns=["time", "S", "M"]
    )
    assert hand_in(frame) == clean
    assert hand_in(frame.groupby("time").agg(["mean", "std"])) == clean


def test_a_merged_time_serves_each_replicate_and_a_merged_reading_counts_once(hand_in, xlsx):
    content = xlsx([["time", "S", "M"], [1, 5, 7], ["", 6, ""]], ["A2:A3", "C2:C3"])
    assert triples(hand_in(content)) == [("M", 1, 7), ("S", 1, 5), ("S", 1, 6)]


@pytest.mark.parametrize(
    ("kind", "key", "place"), [("row_dimensions", 3, "row 3"), ("column_dimensions", "C", "column 3")]
)
def test_what_is_hidden_in_a_workbook_is_refused(hand_in, xlsx, kind, key, place):
    def hide(sheet):
        getattr(sheet, kind)[key].hidden = True

    with pytest.raises(InputError, match=f"{place}: it is hidden"):
        hand_in(xlsx([["time", "S", "M"], *ROWS], change=hide))


@pytest.mark.parametrize(
    "text",
    [
        "time,S,,M,|,1,2,1,2|1,5,6,7,8",
        "time,S,S,M,M|,rep 1,rep 2,rep 1,rep 2|1,5,6,7,8",
        ",Replicate 1,,Replicate 2,|time,S,M,S,M|1,5,7,6,8",
        "time,S_1,S_2,mean,SD,M_1,M_2,mean,SD|1,5,6,5.5,0.7,7,8,7.5,0.7",
        "Run number,Well,time,S,M|r1,A1,1,5,7|r2,B7,1,6,8",
        "Replicate 1|time,S,M|1,5,7||Replicate 2|time,S,M|1,6,8",
        "Replicate,1,2|time,1,1|S,5,6|M,7,8",
    ],
)
def test_replicates(hand_in, text):
    readings = hand_in(text)
    assert (
        triples(readings) == [("M", 1, 7), ("M", 1, 8), ("S", 1, 5), ("S", 1, 6)]
        and (readings.mean_of == 1).all()
    )


@pytest.mark.parametrize(
    ("text", "sizes"),
    [
        ("time,S_mean,M_mean,n|1,5,7,3", [3, 3]),
        ("time,S,S_sd,S_n,M,M_sd,M_n|1,5,1,3,7,1,4", [3, 4]),
        ("time,S,SD,N,M,SD,N|1,5,1,3,7,1,4", [3, 4]),
        ("time,S,M,replicates|1,5 ± 1,7 ± 1,3", [3, 3]),
        ("time,S,S_sd,S_sem,M|1,5,0.6,0.3,7", [4, 1]),
        ("time,statistic,S,M|1,mean,5,7|1,sd,1,1|1,n,3,5", [3, 5]),
        ("time,observable,count,mean|1,S,3,5|1,M,2,7", [3, 2]),
    ],
)
def test_a_mean_knows_its_size(hand_in, text, sizes):
    readings = hand_in(text)
    assert (readings.value.tolist(), readings.mean_of.tolist()) == ([5, 7], sizes)
    assert "over √n" in readings.describe()


def test_a_mean_of_n_weighs_as_its_n_readings_do(hand_in, lab):
    from engine.fit.posterior import Posterior

    def costs(text):
        experiment = lab.experiments["wild_type/product"]
        posterior = Posterior(lab, [to_data_set(lab, experiment, hand_in(text, experiment.id), "x")])
        return [posterior.evaluate({"vmax": vmax}).chi2 for vmax in (0.5, 2)]

    assert costs("time,P_mean,n|2,1.3,4") == pytest.approx(costs("time,P|2,1.3|2,1.3|2,1.3|2,1.3"))


def test_sds_far_above_the_stated_noise_are_remarked_on(hand_in):
    assert "SDs of S are 5.5 times" in hand_in("time,S,S_sd,M|1,10,5.5,7").describe()


@pytest.mark.parametrize(
    ("text", "options", "conditions"),
    [
        ("enzyme,time,P|1,1,5|2,1,6", {}, {"enzyme": [1, 2]}),
        ("Enzyme,T,time,P|1,300,1,5|2,300,1,6", {}, {"T": [300, 300], "enzyme": [1, 2]}),
        ("kinase,time,P|1,1,5|2,1,6", {"columns": {"enzyme": ["kinase"]}}, {"enzyme": [1, 2]}),
        ("S(0),time,P|1,1,5|2,1,6", {}, {"S": [1, 2]}),
        ("S (mM),time,P|1,1,5|1,2,5|2,1,6|2,2,6", {}, {"S": [1000, 1000, 2000, 2000]}),
        ("S,time,P|9,1,5|8,2,5|9.1,1,6|7,2,6", {}, {}),
    ],
)
def test_a_column_named_after_a_quantity_is_that_rows_setting(hand_in, text, options, conditions):
    readings = hand_in(text, "wild_type/product", **options)
    assert {name: values.tolist() for name, values in readings.conditions.items()} == conditions


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (table("time,S,M,lot", "{t},{S},{M},L{k}"), r"column 4 \('lot'\).*--ignore lot"),
        (table("time,S,M,vmax", "{t},{S},{M},{k}"), "'vmax'"),
        (table("x,S,M", "{t},{S},{M}"), "no 'time' column.*--column time=HEADING"),
        (table("Timepoint,S,M", "{k},{S},{M}"), "only counts"),
        (table("time,S,OD", "{t},{S},{M}"), "no M.*--column M=HEADING"),
        (table("time,S_1,S_10,M", "{t},{S},1,{M}"), "do not count replicates"),
        (table("time,S,S_norm,M", "{t},{S},{k},{M}"), "'S_norm'"),
        (table("time,S_sd,M_sd", "{t},{S},{M}"), "there is no S"),
        (table("time,stat,S,M", "{t},sd,{S},{M}"), "no readings"),
        (table("time,S (mg/L),M", "{t},{S},{M}"), "'mg/L' cannot be converted to 'µM'"),
        (table("time,S (9**9**9),M", "{t},{S},{M}"), "cannot be converted"),
        (table("time (generations),S,M", "{t},{S},{M}"), "not a unit of time"),
        (table("time,S,M", "{m}00,{S},{M}"), "--time-unit UNIT"),
        (table("Day,time,S,M", "{k},{c},{S},{M}"), "two time columns"),
        (table("time,S,M,run", "{t},{S},{M},mock|{t},1,1,drug"), "'run'.*no replicates"),
        (table("time,S,M", "{t},{S},{M}", after="|1,7,7|2,7,7"), "second block"),
        (table("time,S,M", "{t},{S},{M}", after="mutant|20,7,7"), "'mutant' starts a second block"),
        (table("time,S,M", "{t},{S},{M}", after="|time,M,S|20,7,7"), "second table"),
        (table("time,S,M", "{t},{S},{M}", "inhibitor"), "'inhibitor' above"),
        ("time,1,2|S,5,6|M,7,8||mutant|S,1,2|M,3,4", "second block"),
        ("time,S,M|10:15:00,1,2|10:40:00,1,2|12:00:00,1,2", "times of day.*--time-zero"),
        ("time,S,M|2026-03-14 10:15,1,2|2026-03-14 10:40,1,2", "--time-zero"),
        ("time,S,M|0:20,1,2|0:40,1,2", "hours and minutes, or minutes and seconds"),
        ("time,S,M|30 min,1,2|2,1,2", "only some of the times"),
        ("Subject ID,time,S,M|a,1,2,3|b,1,3,4", '2 subjects.*between = "subject"'),
        ("time,statistic,S,M|1,mean,5,7|1,sd,1,1|2,maen,6,8", "'maen' is neither"),
        ("time,statistic,S,M|1,mean,5,7|1,sd,1,1|,mean,6,8", "needs a time"),
        ("Sample,time,S,M|0,1,2,3|100,1,5,7", "'Sample'"),
        ("enzyme = 5|time,S,M|1,2,3", "gives enzyme a value"),
        ("time,S,M,blank|1,2,3,0.1|2,2,3,0.1", "these are blanks"),
        ("time S M|1 5 7|2 8|4 5 6", "2 cells under 3 headings"),
        ("time,S_mean,M,n|1,5,7,2.5", "whole number"),
        ("time,S,M,enzyme|1,5,7,2|2,5,7,", "needed in every row"),
    ],
)
def test_refusals(hand_in, text, cause):
    with pytest.raises(InputError, match=cause):
        hand_in(text)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (
            table("x,substrate,M,lot", "{m},{S},{M},L{k}"),
            {"columns": {"time": ["x"], "S": ["substrate"]}, "ignore": ["lot"], "time_unit": "min"},
        ),
        (
            table("time,what,result", "{t},glucose,{S}|{t},M,{M}"),
            {"columns": {"observable": ["what"], "value": ["result"], "S": ["glucose"]}},
        ),
        (table("time,S,M", "2026-03-14 {c:0>5},{S},{M}"), {"time_zero": "2026-03-14 00:00"}),
        (table("time,S,M,group", "{t},{S},{M},a|{t},1,1,b"), {"only": {"group": "a"}}),
    ],
)
def test_the_users_word_settles_it(hand_in, clean, text, options):
    assert hand_in(text, **options) == clean


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"columns": {"S": ["substrate"]}}, "no column 'substrate'"),
        ({"columns": {"substrate": ["S"]}}, "The name comes first"),
        ({"ignore": ["lot"]}, "no column 'lot'"),
        ({"time_unit": "min"}, "says that times are in h"),
        ({"plate": "well,perturbation|A1,wild_type"}, "no wells here"),
    ],
)
def test_a_word_that_does_not_apply_is_refused(hand_in, options, cause):
    with pytest.raises(InputError, match=cause):
        hand_in(table("time (h),S,M", "{t},{S},{M}"), **options)


def test_an_answer_serves_the_next_file_of_that_shape_only(hand_in, clean):
    text = table("time,substrate,M,lot", "{m},{S},{M},L{k}")
    lasting = {"columns": {"S": ["substrate"]}, "ignore": ["lot"], "time_unit": "min"}
    settled = {hand_in(text, **lasting).account["shape"]: lasting}
    again = hand_in(text, settled=settled)
    assert again == clean and "--ignore lot" in again.describe() and "taken to be in min" in again.describe()
    assert hand_in(table("time,substrate,M,lot", "{t},{S},{M},L{k}"), settled=settled) == clean
    with pytest.raises(InputError, match="there is no S"):
        hand_in(table("time,substrate,M,lot,x", "{m},{S},{M},L{k},1"), settled=settled)


def test_a_state_that_varies_widely_at_one_time_may_be_a_dose(hand_in):
    text = "S,time,P|1,6,0.5|3,6,1.2|10,6,2"
    with pytest.raises(InputError, match=r"--column 'S\(0\)=S'.*--ignore S"):
        hand_in(text, "wild_type/end")
    assert hand_in(text, "wild_type/end", columns={"S(0)": ["S"]}).conditions["S"].tolist() == [1, 3, 10]


def test_the_sheet_of_an_order_with_other_settings_is_refused(lab):
    order, other = (f"wild_type/product@s{digit * 8}" for digit in "1f")
    experiment, sheet = (
        replace(lab.experiments["wild_type/product"], id=order),
        {"time": [1], "P": [2], "experiment": other},
    )
    with pytest.raises(InputError, match=f"result of '{other}'"):
        read_result(lab, experiment, sheet)
    assert len(read_result(lab, experiment, sheet, ordered_as=other)) == 1


@pytest.mark.parametrize("header", ["P|time,rep 1,rep 2", ",P,|time,1,2", "time,P,P.1"])
def test_replicates_of_one_observable(hand_in, header):
    assert sorted(hand_in(f"{header}|1,5,6|2,7,8", "wild_type/product").value) == [5, 6, 7, 8]


def test_a_title_that_names_s_is_no_unit_of_time(hand_in):
    assert triples(hand_in("S|time,rep 1,rep 2|1,5,6")) == [("S", 1, 5), ("S", 1, 6)]
