import io
import math
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len
from rich.console import Console

from edentui.dashboard.terminal import to_ascii
from edentui.terminal import text, wording


@given(st.text(st.characters()))
def test_plain_text_holds_no_control_code_and_can_be_encoded(given_text):
    cleaned = text.plain(given_text)
    assert not {unicodedata.category(character) for character in cleaned} & {"Cc", "Cs", "Zl", "Zp"}
    assert text.plain(cleaned) == cleaned


def test_markup_and_escape_codes_are_printed_as_they_were_typed():
    console = Console(file=io.StringIO(), force_terminal=True)
    console.print(text.safe("[red]β[/] :smile: \x1b[2J\ttwo\nlines"))
    assert console.file.getvalue() == "[red]β[/] :smile: \\x1b[2J two lines\n"


@pytest.mark.parametrize(
    ("value", "shown"),
    [(0, "0"), (2.3749, "2.37"), (123456, "123000"), (1e6, "1e6"), (-1.5e-7, "-1.5e-7"), (999.9, "1000"),
     (1e100, "1e100"), (math.inf, "inf"), (math.nan, "-"), (None, "-")],
)  # fmt: skip
def test_numbers_as_people_read_them(value, shown):
    assert text.number(value) == shown


@given(st.floats(-1e300, 1e300, allow_subnormal=False))
def test_a_number_reads_back_to_three_digits(value):
    assert float(text.number(value)) == pytest.approx(value, rel=5.1e-3, abs=0)


def test_a_narrow_interval_gets_the_digits_that_tell_its_ends_apart():
    assert text.estimate_and_interval(3.10012, 3.1001, 3.1004) == ("3.10012", "3.1001", "3.1004")


@pytest.mark.parametrize(
    ("gain", "shown"),
    [(0.35, "-35%"), (-0.1, "+10%"), (0.999, "-99%"), (1e-4, "0%"), (-29, "×30"), (None, "")],
)
def test_a_gain_is_worded_as_the_change_in_the_error(gain, shown):
    assert wording.change(gain) == shown


@pytest.mark.parametrize(
    ("powers", "shown"),
    [({"Km": -0.5, "vmax": 1}, "vmax / Km^0.5"), ({"a": 1, "b": 1}, "a × b"), ({"a": -1}, "1 / a")],
)
def test_combinations_are_products_of_powers(powers, shown):
    assert wording.combination({"powers": powers}) == shown


@given(st.text("aé×…─╭█漢ﬁ½β\u0301"))
def test_ascii_keeps_the_width(given_text):
    converted = to_ascii(given_text)
    assert converted.isascii()
    assert len(converted) == cell_len(given_text)
