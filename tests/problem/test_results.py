import io
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.errors import InputError
from engine.problem.binding import to_data_set
from engine.problem.readings import Readings
from engine.problem.results import read_result
from engine.record.options import Options

CASES = Path(__file__).parents[1] / "tables" / "lab-results"
PAIR, PRODUCT, CENSUS = "wild_type/pair:S+M", "wild_type/product", "wild_type/census"


@pytest.fixture(scope="module")
def read(menu, tmp_path_factory):
    path = tmp_path_factory.mktemp("results") / "result.csv"

    def run(source, experiment=PAIR, any_observable=False, **options):
        if isinstance(source, str):
            path.write_text(source.replace("|", "\n"))
            source = path
        return read_result(
            menu, menu.experiments[experiment], source, Options(**options), any_observable=any_observable
        )

    return run


def entries(readings):
    return sorted(
        zip(readings.observable.tolist(), readings.time.tolist(), readings.value.tolist(), strict=True)
    )


def test_the_clean_file_and_its_spellings(read):
    clean = read(CASES / "clean.csv")
    assert len(clean) == 12 and ("S", 0.5, 9.12) in entries(clean) and ("M", 16, 0.05) in entries(clean)
    assert read(CASES / "german-excel.csv") == clean == read(CASES / "title-and-order.tsv")
    assert read((CASES / "clean.csv").read_text().replace("6.4", "6.5")) != clean


def test_a_plate_reader(read):
    readings = read(CASES / "plate-reader.csv")
    assert readings.describe() == "9 readings in 6 rows: 3 missing, 2 censored."
    assert readings.value[readings.censored == -1].tolist() == [0.1, 0.1]
    assert readings.value.min() > 0


def test_readings_survive_arrays_and_tables(read):
    readings, stored = read("time,S,M|1,<1.234,>1e30|2,3,"), io.BytesIO()
    np.savez(stored, **readings.to_arrays())
    stored.seek(0)
    assert Readings.from_arrays(np.load(stored)) == readings == read(readings.to_table())


@pytest.mark.parametrize(
    "text",
    [
        "time,S,M|1,5,7|1,6,8",
        "TIME,s,S,m,M|1,5,6,7,8",
        "Time (h),S_1,S.2,M rep 1,M (2),S (SD)|1,5,6,7,8,0.3",
        "time,observable,value|1,S,5|1,m,7|1,s,6|1,M,8|1,P,junk",
        "Observable,t,Value 1,Value 2|S,1,5,6|M,1,7,8",
        ",time_h,S,M,M_2,note|0,1,5,7,99,fine|1,1,6,8,99,fine",
        "Date,today|Time,12:30||time,S,M|h,µM,µM|1,5,7|1,6,8",
        "id,time,S,M,strain|1,1,5,7,K12|2,1,6,8,K12",
    ],
)
def test_shapes_of_one_result(read, text):
    assert entries(read(text)) == [("M", 1, 7), ("M", 1, 8), ("S", 1, 5), ("S", 1, 6)]


@given(st.permutations(range(6)), st.permutations(range(3)), st.sampled_from(",;\t"))
def test_order_and_separator_do_not_matter(read, menu, rows, columns, separator):
    header, *body = [line.split(",") for line in (CASES / "plate-reader.csv").read_text().split()]
    text = "|".join(separator.join(row[c] for c in columns) for row in [header, *(body[r] for r in rows)])
    shuffled, plain = (
        [
            (m.series.observable, m.series.times.tolist(), m.values.tolist(), m.censored.tolist())
            for m in data.measured
        ]
        for data in (
            to_data_set(menu, menu.experiments[PAIR], read(s), "x")
            for s in (text, CASES / "plate-reader.csv")
        )
    )
    assert shuffled == plain


def test_the_user_is_told_what_was_left_aside(read):
    told = read("time,S (µM),M,P,well|1,0,,3,A1|3,2,,3,A2").describe()
    for part in ("Left out: P.", "S is in 'µM'", "not ordered", "floor", "no readings of M", "2 missing"):
        assert part in told


def test_the_floor_censors(read, menu):
    readings = read("time,P|1,-0.2|2,0|4,<-1|8,<2|16,>3|20,1", PRODUCT)
    (measured,) = to_data_set(menu, menu.experiments[PRODUCT], readings, "x").measured
    assert measured.series.times.tolist() == [1, 2, 4, 8, 16, 20]
    assert measured.values.tolist() == [0, 0, 0, 2, 3, 1]
    assert measured.censored.tolist() == [-1, -1, -1, -1, 1, 0]


def test_names_that_differ_only_in_case_or_hold_brackets(read):
    readings = read("t,X,x,T,amount(S) (mol)|1,2,3,4,5", "wild_type/cased")
    assert entries(readings) == [("T", 1, 4), ("X", 1, 2), ("amount(S)", 1, 5), ("x", 1, 3)]


def test_lanes_of_a_gel(read, menu):
    readings = read("perturbation,time,P|Inhibitor,1,2|wild_type,1,3", "gel")
    data = to_data_set(menu, menu.experiments["gel"], readings, "x")
    assert {m.series.perturbation: m.values.tolist() for m in data.measured} == {
        "wild_type": [3],
        "inhibitor": [2],
    }


@pytest.mark.parametrize("source", ["Parameter;Value|km;3,1", "Km|3.1|", {"Km": 3.1}])
def test_a_revealed_parameter(read, source):
    assert entries(read(source, "binding")) == [("Km", 0, 3.1)]


@pytest.mark.parametrize("text", ["time,S,M|1,5,7|2,0,20", "time,S,M,other|1,5,,8|2,0,20,0|3,,,"])
def test_the_remainder_of_a_count_is_derived(read, text):
    assert read(text, CENSUS) == read("time,S,M,other|1,5,7,8|2,0,20,0", CENSUS)


def test_data_in_hand_may_hold_any_of_the_observables(read):
    assert entries(read("time,M|1,2", any_observable=True)) == [("M", 1, 2)]


@pytest.mark.parametrize(
    ("experiment", "text", "cause"),
    [
        (PAIR, "time,S,P|1,2,3", r"column 3 \('P'\).*another experiment"),
        (PAIR, "time,observable,value|1,S,2|1,P,3", "column 2.*another experiment"),
        (PAIR, "time,S,Mm|1,2,3", "there is no M"),
        ("wild_type/pair:S+P", "time,P|1,2", "there is no S.*such as 'wild_type/product'"),
        (PAIR, "time,observable,value|1,S,2|1,Mm,3", "row 3, column 2.*Did you mean 'M'"),
        (PAIR, "time,S,M,perturbation|1,2,3,inhibitor", "row 2, column 4.*not a perturbation of"),
        (PAIR, "time,S,M,treatment|1,2,3,mock|1,2,3,drug", "column 4.*no replicates"),
        (PAIR, "Plate 3: inhibitor/pair:S+M|time,S,M|1,2,3", "result of 'inhibitor/pair:S\\+M'"),
        (PAIR, "time,S,M", "no readings"),
        (PAIR, "time,S,M|1,NA,|2,,", "no readings: its 2 rows"),
        (PAIR, "time,S,M|1,2,3|,2,3", "row 3, column 1.*needs a time"),
        (PAIR, "time,S,M|1,2,3|late,2,3", "row 3, column 1.*not a number"),
        (PAIR, "time,S,M|-1,2,3", "row 2, column 1.*starts at time 0"),
        (PAIR, "time,S,M|inf,2,3", "row 2, column 1"),
        (PAIR, "time,S,M|0:30,2,3", "column 1.*no unit of time"),
        (PAIR, "time,S,M|1,2,inf", "row 2, column 3.*finite"),
        (PAIR, "time,S,time,M|1,2,3,4", "two time columns"),
        (PAIR, "time (min),S,M|30,2,3|960,2,3", "times in 'min' run to 960"),
        (PAIR, "time,S (mM),S (nM),M|1,2,3,4", "share a unit"),
        (PAIR, "time,S,S (normalised),M|1,2,3,4", "share a unit"),
        (PAIR, ",mock,,drug|time,S,M,S,M|1,2,3,4,5", "S stands under 'mock', 'drug'"),
        (PRODUCT, "time,P,CENS|1,2,0|2,0.1,1", "row 3, column 3"),
        (PAIR, "time,S (log10),M|1,2,3", "transformed"),
        (PRODUCT, "time,observable,value,unit|1,P,2,mM|2,P,2,nM", "share a unit"),
        (PRODUCT, "ID,time,P|1,1,2|1,2,2|2,1,3", "row 4, column 1.*2 subjects"),
        ("wild_type/blot", "time,P|1,2|2,0", "row 3, column 2.*positive"),
        ("gel", "time,P|1,2", "needs a 'perturbation' column"),
        ("binding", "parameter,value|vmax,2", "column 1.*another experiment"),
        ("binding", "parameter,value|Km,2|Km,3", "row 3, column 2.*one value"),
        ("binding", "parameter,value|Km,-2", "positive"),
        (CENSUS, "time,S,M,other|1,0.25,0.25,0.5", "row 2, column 2.*whole number"),
        (CENSUS, "time,S,M,other|1,5,5,10|2,5,5,5", "row 3.*adds up to 15"),
        (CENSUS, "time,S,M|1,15,15", "adds up to 30"),
        (CENSUS, "time,S,M,other|1,5,,", "lacks M, other"),
    ],
)
def test_refusals(read, experiment, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text, experiment)


@pytest.mark.parametrize(
    "text", ["time,S|1,2", "time,replicate,S,note|1,1,2,M failed", "time,observable,value|1,S,2"]
)
def test_an_observable_that_was_not_measured_may_be_left_out(read, text):
    readings = read(text)
    assert (readings.observable.tolist(), readings.value.tolist()) == (["S"], [2])
    assert "no readings of M" in readings.describe()
