"""The columns of an event table, by their role."""

from collections.abc import Collection, Sequence

import numpy as np

from engine.arrays import Bools, Floats
from engine.errors import InputError, nearest
from engine.tables import Table
from engine.tables.table import Names

# Each role with the headings that NONMEM, Monolix and nlmixr give it.
HEADINGS = {
    "id": ("id", "subject", "subj", "usubjid"),
    "time": ("time",),
    "amt": ("amt", "amount"),
    "rate": ("rate", "infusion rate", "infusion_rate"),
    "dur": ("dur", "tinf", "duration", "infusion duration", "infusion_duration"),
    "evid": ("evid",),
    "mdv": ("mdv",),
    "addl": ("addl", "additional doses", "additional_doses"),
    "ii": ("ii", "interdose interval", "interdose_interval"),
    "ss": ("ss", "steady state", "steady_state"),
    "cmt": ("cmt", "adm"),
    "dvid": ("dvid", "ytype"),
    "cens": ("cens",),
    "blq": ("blq", "bql", "bloq"),
    "lloq": ("lloq", "loq"),
    "comment": ("c",),
}
_DERIVED = {"tad", "tald", "tafd", "tsld", "row", "rec", "num", ""}  # they follow from the other columns


class Columns:
    """It notes which are used, so that none is passed over unseen."""

    def __init__(self, table: Table, ignored: Sequence[str], renamed: dict[str, str]) -> None:
        self.table, self._headings = table, Names(table.header)
        self.used = {self.named(heading) for heading in ignored}
        self._roles = {role: self.named(heading) for role, heading in renamed.items()}
        for role, headings in HEADINGS.items():
            column = table.find(*headings)
            if role not in self._roles and column is not None and column not in self.used:
                self._roles[role] = column
        if "comment" in self._roles and not set(self.texts("comment")) <= {"", "C", "c"}:
            del self._roles["comment"]  # it is a quantity that is called C
        for role in ("id", "time"):
            if role not in self._roles:
                raise table.refusal(f"an event table needs a column {role.upper()}. {table.listing()}")
        if "amt" not in self._roles and "rate" not in self._roles:
            remedy = 'If the doses have another heading, give it as in columns = { amt = "DOSE" }.'
            raise table.refusal(f"an event table needs a column AMT. {table.listing()} {remedy}")
        self.used |= set(self._roles.values())

    def named(self, heading: str) -> int:
        found = self._headings.find(heading)
        if found is None:
            raise self.table.refusal(f"there is no column {heading!r}.{nearest(heading, self.table.header)}")
        return self.table.header.index(found)

    def __contains__(self, role: str) -> bool:
        return role in self._roles

    def __getitem__(self, role: str) -> int:
        return self._roles[role]

    def texts(self, role: str) -> list[str]:
        """1.0 is 1, and a missing cell is empty."""
        if role not in self:
            return [""] * len(self.table)
        texts = self.table.texts(self[role])
        plain = {text: _plain(text) for text in set(texts)}
        return [plain[text] for text in texts]

    def numbers(self, role: str, missing: float = 0.0) -> Floats:
        if role not in self:
            return np.full(len(self.table), missing)
        values, sides = self.table.readings(self[role])
        self.refuse((sides != 0) | np.isinf(values), role, "a number is needed here")
        return np.where(np.isnan(values), missing, values)

    def codes(self, role: str, allowed: Collection[int], missing: float = 0.0) -> Floats:
        values = self.numbers(role, missing)
        listed = ", ".join(map(str, allowed))
        self.refuse(~np.isin(values, [*allowed, missing]), role, f"{role.upper()} must be one of {listed}")
        return values

    def refuse(self, rows: Bools, role: str, cause: str) -> None:
        if role in self:
            self.table.refuse_any(rows, self[role], cause)
        elif rows.any():
            raise self.table.refusal(f"{cause}, but there is no column {role.upper()}.", int(rows.argmax()))

    def covariates(self, known: Collection[str]) -> dict[str, int]:
        """The columns that are named after known quantities of the model."""
        names, found = Names(known), dict[str, int]()
        for column, heading in enumerate(self.table.header):
            if column not in self.used and (name := names.find(heading)):
                if name in found:
                    raise self.table.refusal(f"column {found[name] + 1} is {name!r} too.", None, column)
                found[name] = column
        self.used |= set(found.values())
        return found

    def left_out(self, subjects: Sequence[np.ndarray]) -> list[str]:
        """What is the same throughout a subject is part of how subjects differ. Anything else may matter."""
        left = [column for column in range(len(self.table.header)) if column not in self.used]
        for column in left:
            heading, texts = (
                self.table.header[column],
                np.array([_plain(t) for t in self.table.texts(column)]),
            )
            if heading.casefold() == "limit" and set(texts.tolist()) - {"", "0"}:
                raise InputError("a reading that is censored on both sides (LIMIT) cannot be fitted.")
            for rows in () if heading.casefold() in _DERIVED else subjects:
                if len(set(texts[rows].tolist()) - {""}) > 1:
                    raise self.table.refusal(
                        "this changes within a subject, and is no known quantity of the model. Name it so "
                        f'if it is a covariate, or add ignore = ["{heading}"] if it does not matter.',
                        None,
                        column,
                    )
        return self.table.others(self.used)


def _plain(text: str) -> str:
    whole, point, decimals = text.partition(".")
    if point and (whole.isdigit() or not whole) and not decimals.strip("0"):
        return whole
    return "" if text == "NA" else text
