"""Whatever is added to a clean file, and whatever advice is followed, the readings stay true."""

import re
import shlex
from pathlib import Path

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from engine.errors import InputError
from engine.record.options import Options, Remedy, UnsettledError, parse_columns, parse_only

CASES = Path(__file__).parent / "lab-tables"
HEADER, *BODY = [line.split(",") for line in (CASES.parent / "lab-results" / "clean.csv").read_text().split()]

# Any heading but those that by the manual make a column readings of S or M, or a setting.
headings = st.sampled_from(
    [
        "lot",
        "dose",
        "OD",
        "count",
        "value",
        "n",
        "sd",
        "SEM",
        "mean",
        "S_sd",
        "S_norm",
        "M_raw",
        "S_10",
        "blank",
        "sample",
        "well",
        "id",
        "index",
        "Timepoint",
        "t",
        "min",
        "Day",
        "date",
        "temperature",
        "unit",
        "CENS",
        "AMT",
        "comment",
        "P",
        "group",
        "replicate",
        "subject",
        "experiment",
    ]
) | st.text("abxyz_ (1)", max_size=6)
numbers = st.integers(1, 2000).map(str) | st.floats(0.001, 999).map("{:.2f}".format)
words = st.sampled_from(["a", "b", "mutant", "blank", "inhibitor", "high", "A1", "x 2", "10 µM", "control"])


@st.composite
def with_a_column(draw):
    heading, at = draw(headings), draw(st.integers(0, 3))
    cells = draw(
        st.lists(draw(st.sampled_from([numbers, words])), min_size=6, max_size=6).filter(
            lambda c: len(set(c)) > 1
        )
    )
    return [
        [*row[:at], cell, *row[at:]] for row, cell in zip([HEADER, *BODY], [heading, *cells], strict=True)
    ]


@st.composite
def with_another_group(draw):
    heading = draw(st.sampled_from(["group", "dose", "sample", "lot", "strain", "", "id", "x", "experiment"]))
    own, other = draw(
        st.sampled_from(
            [
                ("wild_type", "inhibitor"),
                ("wild_type", "mutant"),
                ("mock", "drug"),
                ("0.5", "10"),
                ("sample", "blank"),
            ]
        )
    )
    others = [[other, row[0], draw(numbers), draw(numbers)] for row in BODY[: draw(st.integers(1, 6))]]
    return [[heading, *HEADER], *draw(st.permutations([[own, *row] for row in BODY] + others))]


@st.composite
def with_a_block(draw):
    title = draw(st.sampled_from(["mutant", "# mutant", "inhibitor", "SD", "Plate 2", "Normalised", "blank"]))
    gap, header = draw(st.sampled_from([[], [[]]])), draw(st.sampled_from([[], [HEADER], [HEADER[::-1]]]))
    rows = [[row[0], draw(numbers), draw(numbers)] for row in BODY[: draw(st.integers(2, 6))]]
    return [HEADER, *BODY, *draw(st.sampled_from([[*gap, [title]], [[]]])), *header, *rows]


@st.composite
def with_a_summary(draw):
    label = draw(
        st.sampled_from(["Mean", "average", "SD", "Total", "max", "AUC", "slope", "n", "", "Mittelwert"])
    )
    at = draw(st.integers(0, 6))
    return [HEADER, *BODY[:at], [label, draw(numbers), draw(numbers)], *BODY[at:]]


@seed(15)
@settings(max_examples=600, deadline=None)
@given(
    with_a_column() | with_another_group() | with_a_block() | with_a_summary(),
    st.sampled_from(",;\t"),
    st.booleans(),
)
def test_an_addition_changes_nothing_or_is_refused(hand_in, clean, rows, separator, turned):
    if turned:
        rows = zip(*([*row, "", "", ""][: len(rows[0])] for row in rows), strict=True)
    try:
        readings = hand_in("|".join(map(separator.join, rows)))
    except InputError:
        return
    assert readings == clean


def advice_in(message):
    """The options that a message spells out whole, as a user would copy them."""
    found = re.findall(r"--(column|ignore|only|time-unit|time-zero|plate) ('[^']*'|\S*[^\s.,:])", message)
    remedies = [Remedy(option, shlex.split(value)[0]) for option, value in found]
    return [
        each
        for each in remedies
        if not re.search(r"\b(NAME|HEADING|VALUE|UNIT|TIME|BLOCK|MAP)\b", each.value)
    ]


def outcomes(hand_in, source, taken=()):
    """The readings at the end of every way of following the advice."""
    values = {
        option: [each.value for each in taken if each.option == option]
        for option in ("column", "ignore", "only", "time-unit")
    }
    options = Options(
        parse_columns(values["column"]),
        values["ignore"],
        parse_only(values["only"]),
        [*values["time-unit"], None][0],
    )
    try:
        return [hand_in(source, **vars(options))]
    except InputError as error:
        assert not set(advice_in(str(error))) & set(taken), "it repeats advice that was followed"
        return [
            each for remedy in advice_in(str(error)) for each in outcomes(hand_in, source, [*taken, remedy])
        ]


def lines(header, row):
    cells = [(t, round(60 * float(t)), S, M, 0.7 * float(S), 1.3 * float(M)) for t, S, M in BODY]
    return "|".join([header, *(row.format(*each, k=k) for k, each in enumerate(cells, 1))])


@pytest.mark.parametrize(
    ("source", "can_be_settled"),
    [
        (CASES / "minutes-unnamed.csv", True),
        (CASES / "two-doses.csv", False),
        (lines("time,S,M,lot,operator", "{1},{2},{3},L{k},op{k}"), True),
        (lines("time,S,M,batch", "{0},{2},{3},a|{0},{4:.2f},{5:.2f},b"), False),
        (lines("time,S,M,IPTG (mM)", "{0},{2},{3},0|{0},{2},{3},1"), False),
        (lines("time,S,M,strain", "{0},{2},{3},wild_type|{0},{4:.2f},{5:.2f},mutant"), True),
        (lines("time,S,pH", "{0},{2},7.{k}"), False),
        (lines("time,S,M_sd", "{0},{2},0.{k}"), False),
        (lines("No,S,M", "{k},{2},{3}"), False),
        (lines("Timepoint,S,M", "{k},{2},{3}"), False),
        (lines("Duration,S,M", "{1} min,{2},{3}"), True),
        (lines("Time (min),Time (h),S,M", "{1},{k},{2},{3}"), False),
    ],
)
def test_no_advice_leads_to_a_misread(hand_in, clean, source, can_be_settled):
    found = outcomes(hand_in, source)
    true = {*zip(clean.observable, clean.time, clean.value, strict=True)}
    for readings in found:
        assert {*zip(readings.observable, readings.time, readings.value, strict=True)} <= true and len(
            readings
        ) <= len(clean)
    assert any(readings == clean for readings in found) == can_be_settled


def test_blanks_are_left_out_or_subtracted_as_advised(hand_in, clean):
    left_out, subtracted = outcomes(hand_in, CASES / "blank-rows.csv")
    assert left_out == clean
    assert subtracted.value == pytest.approx(
        clean.value - [0.02 if name == "S" else 0.01 for name in clean.observable]
    )


@pytest.mark.parametrize(
    ("spelling", "expected"),
    [
        ("campaign", 'columns = { P = "OD 600" }, ignore = ["lot"], new = true'),
        ("python", 'columns={"P": "OD 600"}, ignore=["lot"], new=True'),
    ],
)
def test_advice_is_spelled_for_where_it_is_read(spelling, expected):
    remedies = Remedy("column", "P=OD 600"), Remedy("ignore", "lot"), Remedy("new")
    assert str(UnsettledError(", ".join(map(str, remedies)), *remedies).spelled(spelling)) == expected
