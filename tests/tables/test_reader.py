import io
import math
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine import limits
from engine.errors import InputError
from engine.tables import read_table
from engine.tables.write import csv_bytes, workbook_bytes


@pytest.fixture
def read(tmp_path):
    def run(content, expect=("a", "b")):
        (tmp_path / "table.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(tmp_path / "table.csv", expect)

    return run


def workbook(*sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for cells in sheets:
        sheet = book.create_sheet()
        for place, value in cells.items():
            sheet[place] = value
    book.save(content)
    return content.getvalue()


def columns(table):
    return {name.lower(): table.numbers(column).tolist() for column, name in enumerate(table.header) if name}


@pytest.mark.parametrize(
    "content",
    [
        "a,b\r0.5,2\r",
        "sep=;\nA ; B\n0,5; 2\n;\n",
        "A title, with commas; and more\n\na\tb\t\n \n5E-1\t2.0\t\n",
        '```csv\n"a","b"\n"0,5","２"\n```\n',
        "a （h）,b [mM]\n0.5 h,2mM\n",
        "# a,b\n0.5,2\n# a remark, with a comma\n",
        "a [µM],b (1/(M s))\n0.5,2\n".encode("cp1252"),
        "a\tb\r\n0.5\t2\r\n".encode("utf-16"),
        workbook({"A1": "notes"}, {"B1": "Title", "B3": "a", "C3": "b", "B5": "0,5", "C5": 2}),
    ],
)
@pytest.mark.parametrize("expect", [("a", "b"), ("a",)])
def test_spellings_of_a_file(read, content, expect):
    assert columns(read(content, expect)) == {"a": [0.5], "b": [2]}


@pytest.mark.parametrize(
    "table",
    [
        {"a": np.array([0.5, 1]), "b": 2},
        [{"a": 0.5, "b": 2}, {"b": "2", "a": np.int32(1)}],
        iter([("a", "b"), (0.5, 2), [1, 2]]),
        pd.DataFrame({"a": [0.5, 1], "b": [2, 2]}),
        pd.DataFrame({"a": [0.5, 1], "b": [2, 2]}).set_index("a"),
        np.array([(0.5, 2), (1, 2)], [("a", float), ("b", int)]),
    ],
)
def test_tables_in_memory(table):
    assert columns(read_table(table)) == {"a": [0.5, 1], "b": [2, 2]}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a,b\n1.234,1", 1.234),
        ("a;b\n1,234;0,5", 1.234),
        ("a\tb\n1.234\t0.500", 1.234),
        ("a;b\n1.234;2.345,6", 1234),
        ('a,b\n"1,234","1,234,567"', 1234),
        ("a;b\n1 234,5;1", 1234.5),
        ("a;b\n1’234.5;1", 1234.5),
        ("a,b\n−3e−2,1", -0.03),
    ],
)
def test_numbers_that_the_file_settles(read, text, value):
    assert read(text).numbers(0).tolist() == [value]


@pytest.mark.parametrize(
    "text", ["a;b\n1,234;1", "a\tb\n1.234\t1", 'a,b\n"1,234",0.5', "a;b\n1.234;0,5", "a;b;c\n<1,234;0,5;0.5"]
)
def test_numbers_that_it_does_not(read, text):
    with pytest.raises(InputError, match=r"row 2, column 1 \('a'\): '1.234' is ambiguous"):
        read(text).readings(0)


@pytest.mark.parametrize(
    "cell", ["1_0", "10²", "5 mM", "12%", "1.2.3", "1,23,4", "~3", "TRUE", "<LOD", "0x10", "1 2"]
)
def test_what_is_nearly_a_number_is_refused(read, cell):
    with pytest.raises(InputError, match="row 3, column 2"):
        read(f"a;b\n1;1\n2;{cell}").readings(1)


def test_limits_and_missing_cells(read):
    values, sides = read("a,b\n1,< 0.1\n2,≥5\n3,#DIV/0!\n4\n5,n/a\n").readings(1)
    np.testing.assert_array_equal(values, [0.1, 5, math.nan, math.nan, math.nan])
    assert sides.tolist() == [-1, 1, 0, 0, 0]


def zip_bomb():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", b" " * 2**21)
    return content.getvalue()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        ("a,b\n0,5,1,5\n", "row 2, column 3: '1' stands under no heading"),
        ('a,b,note\n1,2,"open\n3,4,\n', "row 2: a quotation mark is opened"),
        (b"\xd0\xcf\x11\xe0\x00\x00", "cannot be opened as an xls workbook"),
        (workbook({"A1": "a"})[:500], "damaged workbook"),
        (workbook({"A1": "a", "B1": "b", "A2": "=1+1"}), "cell A2: its formula has never been calculated"),
        (workbook(*[{"A1": "a", "B1": "b", "A2": 1}] * 2), "Keep only the one"),
        (workbook({"A1": "a", "XFD1048576": 1}), "cells, which is the limit"),
        ("a," * 9000 + "\n" + "1\n" * 9000, "cells, which is the limit"),
        (zip_bomb(), "unpacks to more than"),
        (b"1" * (2**20 + 1), "is larger than"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_refusals(read, monkeypatch, content, cause):
    monkeypatch.setattr(limits, "FILE_BYTES", 2**20)
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 2**20)
    with pytest.raises(InputError, match=cause):
        read(content)


@pytest.mark.parametrize("table", [None, 3, [1, 2], {"a": [1], "b": [1, 2]}, {}, [], "no such file.csv"])
def test_what_is_no_table_is_refused(table):
    with pytest.raises(InputError):
        read_table(table)


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("tables") / "table"


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False, width=32), min_size=1, max_size=5),
    st.text('=+-@a ,;"é', min_size=1).map(str.strip),
)
def test_what_is_written_reads_back(scratch, numbers, text):
    rows = [["a", "b"], *([number, text] for number in numbers)]
    for content in (csv_bytes(rows), workbook_bytes({"Sheet": rows})):
        scratch.write_bytes(content)
        table = read_table(scratch, ["a", "b"])
        assert table.numbers(0).tolist() == pytest.approx(numbers, rel=1e-15, abs=0)
        assert table.texts(1) == [text] * len(numbers)
