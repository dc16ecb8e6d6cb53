import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len
from rich.console import Console

from edentui.terminal.axis import Axis
from edentui.terminal.plot import Line, Plot, Points, ShadedBand


def drawn(plot, width=60):
    console = Console(file=io.StringIO(), width=width)
    console.print(plot)
    return console.file.getvalue().splitlines()


def dots(lines):
    """Where the braille dots are, as (x, y) from the top left, by Unicode's numbering of them."""
    places = [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3)]
    return np.array(
        [
            (2 * column + x, 4 * row + y)
            for row, line in enumerate(lines)
            for column, character in enumerate(line)
            for bit, (x, y) in enumerate(places)
            if "⠀" <= character <= "⣿" and ord(character) >> bit & 1
        ]
    )


@pytest.mark.parametrize(("log_y", "straight"), [(True, True), (False, False)])
def test_a_decay_is_straight_on_a_log_axis(log_y, straight):
    times = np.linspace(0, 10, 30)
    x, y = dots(drawn(Plot([Line(times, np.exp(-times))], log_y=log_y))).T
    slope, intercept = np.polyfit(x, y, 1)
    assert slope > 0
    assert (np.abs(y - slope * x - intercept).max() < 1.5) == straight


def test_a_point_is_level_with_its_label_and_over_its_tick():
    lines = drawn(Plot([Line([0, 4], [1, 10_000]), Points([3], [10])], log_y=True))
    [row] = [line for line in lines if "●" in line]
    assert row.split("┤")[0].strip() == "10"
    assert lines[-1][row.index("●")] == "3"


def test_a_line_has_no_gaps_but_where_a_value_is_missing():
    whole = dots(drawn(Plot([Line([0, 1, 2, 3, 4], [0, 1, 0, 1, 0])])))[:, 0]
    broken = dots(drawn(Plot([Line([0, 1, 2, 3, 4], [0, 1, np.nan, 1, 0])])))[:, 0]
    assert np.diff(np.unique(whole)).max() == 1
    assert np.diff(np.unique(broken)).max() == pytest.approx(np.ptp(whole) / 2, abs=2)


def test_a_band_covers_its_range_and_no_more():
    lines = drawn(Plot([ShadedBand([0, 1], [4, 4], [6, 6]), Points([0, 1], [0, 10])], height=22))
    labels = {line.split("┤")[0].strip(): row for row, line in enumerate(lines) if "┤" in line}
    assert [row for row, line in enumerate(lines) if "░" in line] == [*range(labels["6"], labels["4"] + 1)]


def test_the_ascii_form_tells_lines_apart_and_labels_stay_text():
    layers = [Line([0, 1], [0, 1], "[b]up", "red"), Line([0, 1], [1, 0], "down\x1b", "blue")]
    lines = drawn(Plot([ShadedBand([0, 1], [0, 0], [1, 1], style="on blue"), *layers], ascii=True))
    assert all(line.isascii() for line in lines)
    assert lines[-1] == "** [b]up  xx down\\x1b"


@given(
    st.lists(st.tuples(st.floats(), st.floats(), st.floats()), max_size=6),
    st.booleans(),
    st.booleans(),
    st.integers(30, 120),
    st.integers(6, 30),
)
def test_any_values_fill_exactly_the_room_given(rows, log_x, log_y, width, height):
    x, y, z = np.array(rows).reshape(-1, 3).T
    layers = [ShadedBand(np.sort(x), y, z, "band", "on blue"), Line(x, y, "line"), Points(x, z)]
    lines = drawn(Plot(layers, "title", "time", log_x, log_y, height=height), width)
    assert len(lines) == height
    assert max(map(cell_len, lines)) == width


@given(st.floats(1e-12, 1e12), st.floats(1.001, 1e9), st.booleans(), st.integers(2, 12))
def test_each_label_stands_at_its_own_value(low, ratio, log, most):
    axis = Axis.around([low, low * ratio], log)
    ticks = axis.ticks(most)
    assert 2 <= len(ticks) <= most
    for share, label in ticks:
        assert axis.share(float(label)) == pytest.approx(share, abs=0.02)
