"""The readings of an event table: which observable each is of, and whether it is only a limit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Bools, Floats
from engine.errors import InputError
from engine.problem.events.columns import Columns


@dataclass(frozen=True, eq=False)
class Observed:
    """One observable's value in each row of the table, or NaN."""

    column: int
    values: Floats
    censored: NDArray[np.int8]


def observations(columns: Columns, headings: Mapping[str, str], wanted: Bools) -> dict[str, Observed]:
    """`headings` are by observable: "DV", or "DV:2" for the rows whose DVID, or else CMT, is 2.

    Observables that share a plain heading have the DVID 1, 2 and so on in their order, or their own name.
    """
    by_column: dict[int, dict[str, str]] = {}
    for name, written in headings.items():
        heading, _, code = written.partition(":")
        by_column.setdefault(columns.named(heading), {})[name] = code
    columns.used |= by_column.keys()
    for role in ("cens", "blq", "lloq") if len(by_column) > 1 else ():
        cause = f"{role.upper()} cannot serve several columns of readings: write a limit in its cell, as <0.1"
        columns.refuse(wanted & (columns.numbers(role) != 0), role, cause)
    found = {}
    for column, codes in by_column.items():
        _check_dose_rows(columns, column, ~wanted)
        values, censored = _values(columns, column, wanted)
        for name, rows in _rows(columns, codes, ~np.isnan(values)).items():
            found[name] = Observed(column, np.where(rows, values, np.nan), censored)
    return found


def _check_dose_rows(columns: Columns, column: int, are_events: Bools) -> None:
    """NONMEM drops the DV of a dose's row and Monolix reads it, so a table must say which it means."""
    unmarked = are_events & np.isnan(columns.numbers("evid", np.nan)) & (columns.numbers("mdv") == 0)
    cause = "a dose's row can have no reading (give that a row of its own, or mark the row with MDV 1)"
    columns.table.refuse_any(np.nan_to_num(columns.table.readings(column, unmarked)[0]) != 0, column, cause)


def _values(columns: Columns, column: int, wanted: Bools) -> tuple[Floats, NDArray[np.int8]]:
    table, limit = columns.table, columns.numbers("lloq", np.nan)
    cens, below = columns.codes("cens", (-1, 0, 1)), columns.codes("blq", (0, 1)) == 1
    below |= np.isin([text.casefold() for text in table.texts(column)], ("blq", "bql", "bloq"))
    # Such rows are often marked MDV = 1, for tools that can only leave them out.
    flagged = wanted & (below | (cens != 0))
    wanted = wanted & ((columns.codes("mdv", (0, 1)) == 0) | flagged)
    limited = wanted & (below | (cens == 1)) & ~np.isnan(limit)
    values, censored = table.readings(column, wanted & ~limited & (~below | (cens == 1)))
    if "cens" not in columns and "blq" not in columns:  # nothing else tells a 0 that stands for BLQ
        under = (values < limit) & (censored == 0)
        below, limited = below | under, limited | under
    values[limited] = limit[limited]
    lost = flagged & np.isnan(values)
    columns.refuse(lost, "lloq", "a censored reading needs its limit, in LLOQ or in DV with CENS")
    table.refuse_any(np.isinf(values), column, "a reading must be finite")
    return values, np.where(below | (cens == 1), -1, np.where(cens == -1, 1, censored)).astype(np.int8)


def _rows(columns: Columns, codes: Mapping[str, str], read: Bools) -> dict[str, Bools]:
    role = "dvid" if "dvid" in columns else "cmt"
    labels = np.array(columns.texts(role))
    present = sorted(set(labels[read].tolist()))
    if list(codes.values()) == [""] and len(present) < 2:
        return dict.fromkeys(codes, read)
    if role == "cmt" and not all(codes.values()):
        raise InputError(
            f"say which CMT or DVID each observable has, as in {_example(list(codes), present)}."
        )
    rows = {
        name: read & np.isin(labels, [code] if code else [name, str(place)])
        for place, (name, code) in enumerate(codes.items(), start=1)
    }
    claims = np.sum(list(rows.values()), axis=0)
    columns.refuse(claims > 1, role, "'columns' gives this reading to two observables")
    cause = f"each reading needs an observable in 'columns', as in {_example(list(codes), present)}"
    columns.refuse(read & (claims == 0), role, cause)
    return rows


def _example(names: Sequence[str], codes: Sequence[str]) -> str:
    pairs = zip([*names, "other"], [code for code in codes if code] or ["1", "2"], strict=False)
    return "columns = { " + ", ".join(f'{name} = "DV:{code}"' for name, code in pairs) + " }"
