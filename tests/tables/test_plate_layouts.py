"""Exports that were edited or saved in other ways. No channel is pooled with another, and no cycle lost."""

import datetime
import io

import pytest
import xlwt

from engine.errors import InputError
from tests.tables.test_plates import (
    CHANNELS,
    GEN5_LABELS,
    GEN5_RESULTS,
    GEN5_TOP,
    MAP,
    PLATE,
    SECONDS,
    TECAN_TOP,
    WELLS,
    check,
    clock,
    cycle,
    line,
    tecan,
    text,
)

ONE = "wild_type/product"
CYCLES = list(enumerate(SECONDS))
BY_PLACE = {"OD600": ["#1"], "GFP": ["#2"]}


def gen5(time="Time", degree="°", wells=WELLS, stamp=lambda k, t: clock(t), padding=()):
    rows = list(GEN5_TOP)
    for channel, label in GEN5_LABELS.items():
        rows += [[label], [], [time, f"T{degree} {label}", *wells]]
        rows += [*([stamp(k, t), 30 + k / 10, *cycle(channel, k)] for k, t in CYCLES), *padding, []]
    return rows + GEN5_RESULTS


def across(channel, late=0):
    return [["Time [s]", *WELLS], *([t + late, *cycle(channel, k)] for k, t in CYCLES)]


def down(channel, late=0):
    return [["Time [s]", *(t + late for t in SECONDS)], *([well, *line(channel, well)] for well in WELLS)]


def titled(block, title=lambda channel: [[channel]]):
    return [*TECAN_TOP, *(row for channel in CHANNELS for row in [*title(channel), *block(channel), []])]


def with_labels(channel, heading="Well ID", label="SPL{}".format):
    return [[heading, "Well", *map(clock, SECONDS)]] + [
        [label(k), well, *line(channel, well)] for k, well in enumerate(WELLS)
    ]


def grids(channel):
    return [
        row
        for k, t in CYCLES
        for values in [cycle(channel, k)]
        for row in ([f"{t}s"], [f"30.{k} °C"], ["<>", 1, 2, 3], ["A", *values[:3]], ["B", *values[3:]])
    ]


def side_by_side(left, right):
    return [one + other for one, other in zip(left, right, strict=True)]


READ = {
    "numbered reads": gen5("Kinetic read", stamp=lambda k, t: f"{k + 1} ({clock(t)})"),
    "well mode": gen5(stamp=lambda k, t: f"{t // 60}:00.000"),
    "ordinal sign": gen5(degree="º"),
    "decoded twice": gen5(degree="ï¿½"),
    "names of samples": gen5(wells=[f"SPL{k}:{well}" for k, well in enumerate(WELLS)]),
    "stopped early": gen5(padding=[["0:00:00", "", *["?????"] * 6]]),
    "double spaced": [each for row in tecan() for each in (row, [])],
    "gases": titled(lambda c: [down(c)[0], ["Conc. O2 [%]", 20, 21, 20, 20, 20], *down(c)[1:]]),
    "temperature": titled(across, lambda c: [[f"Label: {c}"], ["", "Temperature: 30 °C"]]),
    "labels first": titled(with_labels),
    "titles under the wells": [
        ["", *WELLS],
        *(row for c in CHANNELS for row in [[c], *([f"{t}s", *cycle(c, k)] for k, t in CYCLES)]),
    ],
    "names like wells": titled(
        lambda c: [[w, s, *rest] for s, w, *rest in with_labels(c, label="S1{}".format)]
    ),
    "hours added": titled(lambda c: [down(c)[0], ["Time [h]", 0, 0.5, 1, 1.5, 2], *down(c)[1:]]),
    "grids": titled(grids),
    "units below": titled(lambda c: [["Time", *WELLS], ["[s]"], *across(c)[1:]]),
}


@pytest.mark.parametrize("name", READ)
def test_other_layouts(hand_in, xlsx, name):
    for content in (text(READ[name], "\t"), xlsx(READ[name])):
        check(hand_in(content, PLATE, MAP))


@pytest.mark.parametrize(
    "rows",
    [
        side_by_side(across("OD600"), across("GFP")),
        side_by_side(across("OD600"), [row[1:] for row in across("GFP")]),
        side_by_side(down("OD600"), [row[1:] for row in down("GFP")]),
        down("OD600") + down("GFP")[1:],
        across("OD600") + across("GFP")[1:],
    ],
)
def test_a_well_that_is_read_again_is_another_channel(hand_in, rows):
    with pytest.raises(InputError, match="several blocks may be P"):
        hand_in(text(rows), ONE, MAP)
    check(hand_in(text(rows), PLATE, MAP, columns=BY_PLACE))


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([*down("OD600"), [], *down("GFP", late=40)], "several blocks may be P"),
        ([*across("OD600"), [], *across("GFP", late=40)[1:]], "several blocks may be P"),
        ([across("GFP")[0], *sorted(across("OD600")[1:] + across("GFP")[1:])], "more than once at time 0"),
        ([*across("GFP")[:3], ["lid opened"], *across("GFP")[3:]], "row 4: it interrupts the cycles"),
        ([*across("GFP")[:3], ["####", *cycle("GFP", 2)], *across("GFP")[4:]], "'####' is not a number"),
        ([down("GFP")[0][:-1], *down("GFP")[1:]], "a reading needs a time"),
        ([["Time [s]", 0, 900, "1,800", "3,600", "7,200"], *down("OD600")[1:]], "'1,800' is ambiguous"),
        (side_by_side(across("GFP"), [["blank"], *[[80]] * 5]), "to subtract 'blank'"),
        ([*across("OD600"), [], ["Time", "T° 485", 528, *WELLS], *across("GFP")[1:]], "may have shifted"),
        (with_labels("GFP", "IPTG", float), "'IPTG' sets the wells apart"),
        (with_labels("GFP", "enzyme", lambda k: 2), "'enzyme' sets the wells apart"),
    ],
)
def test_what_would_be_pooled_or_lost_is_refused(hand_in, rows, cause):
    with pytest.raises(InputError, match=cause):
        hand_in(text(rows), ONE, MAP)


def test_a_run_that_goes_on_in_a_second_block_is_one_channel(hand_in):
    check(hand_in(text(titled(lambda c: [*across(c)[:3], [], across(c)[0], *across(c)[3:]])), PLATE, MAP))


def test_hidden_cycles_are_refused(hand_in, xlsx):
    content = xlsx(across("GFP"), change=lambda sheet: setattr(sheet.row_dimensions[3], "hidden", True))
    with pytest.raises(InputError, match="row 3: it is hidden"):
        hand_in(content, ONE, MAP)


def test_the_user_names_the_time(hand_in):
    rows = titled(lambda channel: [["Dauer [s]", *WELLS], *across(channel)[1:]])
    check(hand_in(text(rows), PLATE, MAP, columns={"time": ["Dauer"]}))


def test_gen5_runs_of_over_a_day_in_a_workbook(hand_in, xlsx):
    hours = [0, 12, 24, 25.5, 49]
    rows = [["Time", "A1", "A2"], *([datetime.timedelta(hours=hour), 0.1, 0.5] for hour in hours)]
    for style in ("h:mm:ss", "[h]:mm:ss"):
        readings = hand_in(xlsx(rows, formats={"A": style}), ONE, "A1,blank|A2,wild_type")
        assert readings.time.tolist() == hours


@pytest.mark.parametrize(
    "plate",
    [
        ",1,2,3|A,blank,wild_type rep 1,wild_type_r2|B,blank,inhibitor,",
        "A1,blank|B1,blank|A2-A3,wild_type",
        "row,column,perturbation|A,1,blank|B,1,blank|A,2,wild_type|A,3,wild_type",
        "Well,Name|A1,blank|B1,blank|A2,wild_type|A3,wild_type",
        "well,strain,treatment|A1,blank,|B1,blank,|A2,wild_type,none|A3,wild_type,none",
    ],
)
def test_other_maps(hand_in, plate):
    check(hand_in(text(tecan()), PLATE, plate))


def test_a_blank_by_another_name_is_not_passed_over(hand_in):
    with pytest.raises(InputError, match="Did you mean 'blank'"):
        hand_in(text(tecan()), PLATE, ",1,2|A,blank LB,wild_type")


def xls(rows, hidden=()):
    book, content = xlwt.Workbook(), io.BytesIO()
    sheet, as_clock = book.add_sheet("Plate"), xlwt.easyxf(num_format_str="h:mm:ss")
    for number, row in enumerate(rows):
        sheet.row(number).hidden = number in hidden
        for column, cell in enumerate(row):
            if isinstance(cell, datetime.timedelta):
                sheet.write(number, column, cell / datetime.timedelta(1), as_clock)
            else:
                sheet.write(number, column, cell)
    book.save(content)
    return content.getvalue()


def test_old_workbooks(hand_in):
    check(hand_in(xls(tecan()), PLATE, MAP))
    check(hand_in(xls(gen5(stamp=lambda k, t: datetime.timedelta(seconds=t))), PLATE, MAP))
    with pytest.raises(InputError, match="row 3: it is hidden"):
        hand_in(xls([["time", "P"], [1, 5], [2, 6]], hidden=[2]), ONE)
    with pytest.raises(InputError, match="cannot be opened as an xls workbook"):
        hand_in(xls(tecan())[:600], PLATE, MAP)
