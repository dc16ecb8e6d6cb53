"""Look-alikes of plate readers' exports, written from their layouts. All hold the same made-up plate."""

import datetime
from pathlib import Path

import numpy as np
import pytest

from engine.errors import InputError

CASES = Path(__file__).parent / "lab-tables" / "plates"
PLATE = "wild_type/plate"
WELLS = [f"{row}{column}" for row in "AB" for column in (1, 2, 3)]
SECONDS = [0, 1800, 3600, 5400, 7200]
MAP = ",1,2,3|A,blank,wild_type,Wild type|B,Blank,inhibitor,"
CHANNELS = {"OD600": 1, "GFP": 1000}


def reading(channel, well, cycle):
    """The blanks drift, and differ between the rows."""
    row, column = "AB".index(well[0]), int(well[1:])
    value = 0.08 + 0.001 * cycle + 0.002 * row + (column - 1) * (0.25 + 0.3 * cycle) / (1 + row)
    return round(value * CHANNELS[channel], 3)


def line(channel, well):
    return [reading(channel, well, cycle) for cycle in range(len(SECONDS))]


def cycle(channel, index):
    return [reading(channel, well, index) for well in WELLS]


def clock(seconds):
    return str(datetime.timedelta(seconds=seconds))


def text(rows, separator=",", encoding="utf-8"):
    width = max(map(len, rows)) if separator != "\t" else 0
    cells = [[*map(str, row), *[""] * (width - len(row))] for row in rows]
    quoted = [[f'"{cell}"' if separator in cell else cell for cell in row] for row in cells]
    return "\r\n".join(map(separator.join, quoted)).encode(encoding)


GEN5_LABELS = {"OD600": "Read 1:600", "GFP": "GFP:485,528"}
GEN5_TOP = [
    [], [], ["Software Version", "3.11.19"], [], ["Plate Number", "Plate 1"], ["Date", "3/14/2026"],
    ["Time", "9:05:00 AM"], ["Reader Type:", "Synergy H1"], [], ["Procedure Details"], [],
    ["Start Kinetic", "Runtime 2:00:00 (HH:MM:SS), Interval 0:30:00, 5 Reads"],
    ["    Read", "Absorbance Endpoint"], ["", "A1..B3"], ["", "Wavelengths:  600"], ["End Kinetic"], [],
    ["Layout"], ["", 1, 2, 3], ["A", "BLK", "SPL1", "SPL2", "Well ID"],
    ["B", "BLK", "SPL3", "SPL4", "Well ID"], [],
]  # fmt: skip
GEN5_RESULTS = [
    ["Results"], ["", 1, 2, 3], ["A", 0.75, 0.5, 3.8, "Max V [600]"],
    ["", "0:10:22", "?????", "1:02:00", "Lagtime [600]"], ["B", 0.7, 0.4, 3.1, "Max V [600]"],
    ["", "0:10:22", "0:18:22", "1:02:00", "Lagtime [600]"],
]  # fmt: skip
TECAN_TOP = [
    ["Application: Tecan i-control", "", "", "", "Tecan i-control , 2.0.10.0"], ["Device: infinite 200Pro"],
    [], ["Date:", "14.03.2026"], ["Time:", "09:05:00"], [], ["Kinetic Measurement"],
    ["Kinetic Cycles", "", "", "", 5], ["Interval Time", "", "", "", "00:30:00"],
    ["Mode", "", "", "", "Absorbance"], ["Wavelength", "", "", "", 600, "nm"],
    ["Part of Plate", "", "", "", "A1-B3"], ["Start Time:", "14.03.2026 09:05:10"], [], [],
]  # fmt: skip
TECAN_END = [[], ["End Time:", "14.03.2026 11:06:00"]]


def gen5(indent=(), time=clock):
    rows = list(GEN5_TOP)
    for channel, label in GEN5_LABELS.items():
        rows += [[label], [], [*indent, "Time", f"T° {label}", *WELLS]]
        rows += [[*indent, time(t), 30.0 + k / 10, *cycle(channel, k)] for k, t in enumerate(SECONDS)]
        rows += [[*indent, time(0)], [*indent, time(0)], []]  # the run was stopped early
    rows += [["Blank Read 1:600"], [], [*indent, "Time", *WELLS], [*indent, time(0), *[0.0] * 6], []]
    return rows + GEN5_RESULTS


def gen5_in_parts():
    """Wide plates are cut into several tables, and rows may hold the wells."""
    rows = list(GEN5_TOP)
    for channel, label in GEN5_LABELS.items():
        rows += [[label], []]
        for wells in (WELLS[:3], WELLS[3:]):
            rows += [["", "Time", *map(clock, SECONDS)], ["", f"T° {label}", *[30.0] * 5]]
            rows += [*(["", well, *line(channel, well)] for well in wells), []]
    return rows


def gen5_grids():
    rows = list(GEN5_TOP)
    for channel, label in GEN5_LABELS.items():
        for k, t in enumerate(SECONDS):
            values = cycle(channel, k)
            rows += [[f"{label} - Time {k + 1} ({clock(t)})"], ["", 1, 2, 3]]
            rows += [
                ["A", *values[:3], f"{label} Read#{k + 1}"],
                ["B", *values[3:], f"{label} Read#{k + 1}"],
                [],
            ]
    return rows


def tecan(across=False, words=("Cycle Nr.", "Time [s]", "Temp. [°C]")):
    rows = list(TECAN_TOP)
    for channel in CHANNELS:
        block = [[words[0], 1, 2, 3, 4, 5], [words[1], *SECONDS], [words[2], 30.1, 30, 30, 29.9, 30]]
        block += [[well, *line(channel, well)] for well in WELLS]
        rows += [[channel], *(map(list, zip(*block, strict=True)) if across else block), []]
    return rows + TECAN_END


def tecan_spots():
    rows = list(TECAN_TOP)
    for channel in CHANNELS:
        rows += [[channel], ["", "0;1", "1;1"], ["", "0;0", "1;0"], []]
        for well in WELLS:
            rows += [
                ["Cycles / Well"],
                [well, 1, 2, 3, 4, 5],
                ["Time [s]", *SECONDS],
                ["Temp. [°C]", *[30] * 5],
            ]
            rows += [
                ["Mean", *line(channel, well)],
                ["StDev", *[0.01] * 5],
                ["0;1", *[7] * 5],
                ["1;1", *[7] * 5],
                [],
            ]
    return rows + TECAN_END


def tecan_grids():
    rows = list(TECAN_TOP)
    for channel in CHANNELS:
        rows += [
            [f"Label: {channel}"],
            ["Mode", "", "", "", "Absorbance"],
            ["Start Time:", "14.03.2026 09:05:10"],
            [],
        ]
        for k, t in enumerate(SECONDS):
            rows += [["Cycle Nr.", k + 1], ["Time [s]", t], ["Temp. [°C]", 30], ["<>", 1, 2, 3]]
            rows += [["A", *cycle(channel, k)[:3]], ["B", *cycle(channel, k)[3:]], []]
    return rows + TECAN_END


def magellan(across=False):
    """The channels follow each other with no names. What was measured is told at the end."""
    block = [
        ["Well positions", *["Raw data"] * 10],
        ["", *[f"{t}s" for t in SECONDS] * 2],
        ["", *["30.0 °C"] * 10],
    ]
    block += [[well, *line("OD600", well), *line("GFP", well)] for well in WELLS]
    rows = list(map(list, zip(*block, strict=True))) if across else block
    return [
        *rows,
        ["Date of measurement: 2026-03-14/Time of measurement: 09:05:00"],
        ["growth.mth"],
        ["Label: OD600"],
    ]


def tidy():
    rows = [
        [well, t / 60, reading("OD600", well, k), reading("GFP", well, k)]
        for well in WELLS
        for k, t in enumerate(SECONDS)
    ]
    return [["Well", "Time (min)", "OD600", "GFP"], *rows]


def check(readings, wells=("A2", "A3")):
    for channel in CHANNELS:
        blank = (np.array(line(channel, "A1")) + line(channel, "B1")) / 2
        expected = sorted(
            (t / 3600, value)
            for well in wells
            for t, value in zip(SECONDS, line(channel, well) - blank, strict=True)
        )
        own = readings.select(readings.observable == channel)
        np.testing.assert_allclose(sorted(zip(own.time, own.value, strict=True)), expected, rtol=1e-12)


@pytest.mark.parametrize(
    "rows",
    [
        gen5(),
        gen5([""]),
        gen5_in_parts(),
        gen5_grids(),
        tecan(),
        tecan(across=True),
        tecan_spots(),
        tecan_grids(),
        tidy(),
    ],
    ids=lambda rows: len(rows),
)
def test_exports_as_text_and_as_workbooks(hand_in, xlsx, rows):
    for content in (text(rows), text(rows, "\t", "cp1252"), text(rows, "\t", "utf-16"), xlsx(rows)):
        check(hand_in(content, PLATE, MAP))
    check(hand_in(text(rows), "inhibitor/plate", MAP), ["B2"])


def test_a_german_export(hand_in):
    rows = tecan(words=("Zyklus Nr.", "Zeit [s]", "Temp. [°C]"))
    rows = [
        [str(cell).replace(".", ",") if isinstance(cell, float) else cell for cell in row] for row in rows
    ]
    check(hand_in(text(rows, ";", "cp1252"), PLATE, MAP))
    check(hand_in(text([["Version", "3.11"], *rows]), PLATE, MAP.replace("|", "||")))


def test_gen5_keeps_times_as_parts_of_a_day(hand_in, xlsx):
    check(hand_in(xlsx(gen5([""], lambda seconds: datetime.timedelta(seconds=seconds))), PLATE, MAP))


@pytest.mark.parametrize("across", [False, True])
def test_magellans_channels_are_told_apart_by_their_place(hand_in, across):
    content = text(magellan(across), "\t", "cp1252")
    with pytest.raises(InputError, match="--column OD600=BLOCK"):
        hand_in(content, PLATE, MAP)
    check(hand_in(content, PLATE, MAP, columns={"OD600": ["#1"], "GFP": ["#2"]}))


@pytest.mark.parametrize("plate", ["map-as-grid.csv", "map-as-list.csv"])
@pytest.mark.parametrize(("export", "block"), [("wells-across.csv", "600"), ("wells-down.csv", "OD600")])
@pytest.mark.parametrize(("perturbation", "rate"), [("wild_type", 0.6), ("inhibitor", 0.35)])
def test_the_cases_grow_at_their_rates(hand_in, export, block, plate, perturbation, rate):
    readings = hand_in(CASES / export, f"{perturbation}/product", CASES / plate, columns={"P": [block]})
    assert sorted(readings.time) == sorted([*np.arange(1, 49) / 4] * 2)
    logistic = 1 / (1 + 49 * np.exp(-rate * readings.time))
    assert abs(readings.value - logistic).max() < 0.015


def test_what_was_left_out_is_named(hand_in):
    told = hand_in(text(gen5()), PLATE, MAP).describe()
    for part in (
        "1 well of inhibitor",
        "the block 'Blank Read 1:600'",
        "OD600 is the block 'Read 1:600'",
        "A2, A3",
        "blanks' mean",
    ):
        assert part in told


def test_a_list_gives_ranges_orders_and_doses(hand_in):
    plate = (
        "wells,perturbation,order,enzyme|A1:B1,blank,,|A2-A3,wild_type,p1,2|B2,wild_type,p2,3|"
        "B3,wild_type,p2,4"
    )
    check(hand_in(text(tecan()), PLATE, plate, order="p1"))
    readings = hand_in(text(tecan()), PLATE, plate, order="p2")
    check(readings, ["B2", "B3"])
    assert readings.conditions["enzyme"].tolist() == ([3] * 5 + [4] * 5) * 2


def test_overflows_are_missing_and_a_clock_that_starts_again_goes_on(hand_in):
    readings = hand_in(
        "Time,A1,A2|12:00:00,1,OVRFLW|23:00:00,2,*5*|10:00:00,3,4".replace("|", "|0:00:10,0.5,0.5|", 1),
        "wild_type/product",
        "well,perturbation|A1-A2,wild_type",
    )
    assert sorted(set(readings.time.round(2))) == [0, 12, 23, 34] and readings.account["missing"] == 2


def test_a_single_read_is_at_the_one_ordered_time(hand_in):
    grid = "Label: P|Start Time:,09:05:10||<>,1,2,3|A,0.1,0.5,0.6|B,0.1,0.9,0.9"
    assert hand_in(grid, "wild_type/end", MAP).value.tolist() == pytest.approx([0.4, 0.5])
    with pytest.raises(InputError, match="single read with no time"):
        hand_in(grid, "wild_type/product", MAP)


@pytest.mark.parametrize(
    ("experiment", "plate", "cause"),
    [
        (PLATE, None, "plate reader's export.*--plate MAP"),
        ("wild_type/product", MAP, "no block is called P.*'OD600', 'GFP'.*--column P=BLOCK"),
        (PLATE, ",1,2|A,blank,inhibitor", "no well is marked wild_type"),
        (PLATE, ",1,2,3|A,blank,wild_type,wildtype", "well A3.*Did you mean 'wild_type'"),
        (PLATE, "well,perturbation|A2,wild_type|H12,wild_type", "marks H12, but the export has no such well"),
        (PLATE, "well,perturbation|A2,wild_type|A2,blank", "A2 is listed twice"),
        (PLATE, "well,perturbation,IPTG|A2,wild_type,0|A3,wild_type,5", "'IPTG'.*no replicates"),
    ],
)
def test_refusals(hand_in, experiment, plate, cause):
    with pytest.raises(InputError, match=cause):
        hand_in(text(tecan()), experiment, plate)


def test_a_second_plate_in_the_file_is_not_pooled(hand_in):
    with pytest.raises(InputError, match="several blocks may be OD600"):
        hand_in(text(tecan() + tecan()), PLATE, MAP)
