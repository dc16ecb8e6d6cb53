"""Chooses the version of PEtab, and writes the files."""

import csv
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from engine.arrays import Floats
from engine.decimals import format_number
from engine.errors import InputError
from engine.exchange.export.draft import Censored, Draft, draft_of
from engine.exchange.export.folder import YAML, write_folder
from engine.exchange.export.versions import NeedsVersion2, Rows, v1_tables, v2_tables
from engine.problem.observation import DataSet
from engine.problem.problem import Problem

MODEL, VERSION_SPACE = "model.xml", "version_space.tsv"
_FATES = {
    "drop": "They are left out, so the likelihood is not the run's.",
    "mark": "Each is written as its limit, and marked in the column measurementType. A tool that passes over "
    "the mark takes the limit as measured, and its likelihood is not the run's.",
}


@dataclass(frozen=True)
class Export:
    """The text of each file, and what its reader should know."""

    version: int
    files: dict[str, str]
    notes: list[str]

    def write(self, folder: Path, overwrite: bool = False) -> Path:
        write_folder(folder, self.files, overwrite)
        return folder / YAML


def export_problem(
    problem: Problem,
    data: Sequence[DataSet],
    nominal: Mapping[str, float],
    version_space: Mapping[str, Floats] | None = None,
    *,
    version: int | None = None,
    censored: Censored = "mark",
) -> Export:
    """With no `version`, it is 1, which more tools read, unless only 2 can express the problem.

    `nominal` and `version_space` go by the names of the posterior's columns.
    """
    _refuse_what_petab_lacks(problem, data)
    draft = draft_of(problem, data, nominal, censored)
    notes = _notes(problem, data, draft, censored)
    try:
        version, tables = (2, v2_tables(draft)) if version == 2 else (1, v1_tables(draft))
    except NeedsVersion2 as reason:
        if version == 1:
            raise
        version, tables = 2, v2_tables(draft)
        notes.append(str(reason))
    files = {f"{kind}s.tsv": _tsv(rows) for kind, rows in tables.items() if rows}
    files |= {MODEL: draft.sbml, YAML: _listing(version, [kind for kind, rows in tables.items() if rows])}
    if version_space:
        kept = {
            draft.layout.entries[k]: v.tolist() for k, v in version_space.items() if k in draft.layout.entries
        }
        files[VERSION_SPACE] = _tsv(
            [dict(zip(kept, row, strict=True)) for row in zip(*kept.values(), strict=True)]
        )
    else:
        notes.append(
            "Nothing is fitted yet: there is no version space, and the nominal values are no estimate."
        )
    return Export(version, files, notes)


def _refuse_what_petab_lacks(problem: Problem, data: Sequence[DataSet]) -> None:
    for variation in problem.variations:
        raise InputError(
            f'PEtab cannot express variation, and {variation.name} has between = "{variation.level}". '
            "The run's version_space.csv and result.json have the estimates."
        )
    for data_set in data:
        if any(each.series.protocol.cycle for each in data_set.measured):
            raise InputError(f"PEtab cannot express doses at steady state (SS), which {data_set.name} holds.")


def _notes(problem: Problem, data: Sequence[DataSet], draft: Draft, censored: Censored) -> list[str]:
    measured = [each for data_set in data for each in data_set.measured]
    notes = []
    if count := sum(int((each.censored != 0).sum()) for each in measured):
        notes.append(
            f"PEtab cannot express censored readings, which only give a floor or a limit ({count} of them). "
            + _FATES[censored]
        )
    elif any(each.series.noise.floor is not None for each in measured):
        notes.append("PEtab has no noise floor. No reading is at the floor, so the likelihood is the same.")
    if problem.population:
        notes.append("PEtab has no prior in the form of a population: only its bounds are written.")
    if others := [
        f"{column} is {entry}" for column, entry in draft.layout.entries.items() if column != entry
    ]:
        notes.append(f"In the parameter table, {', '.join(others[:5])}{', and so on' * (len(others) > 5)}.")
    return notes


def _tsv(rows: Rows) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(
        text, dict.fromkeys(key for row in rows for key in row), delimiter="\t", lineterminator="\n"
    )
    writer.writeheader()
    writer.writerows(
        {k: format_number(v) if isinstance(v, float) else v for k, v in row.items()} for row in rows
    )
    return text.getvalue()


def _listing(version: int, kinds: list[str]) -> str:
    listing: dict[str, Any] = {f"{kind}_files": [f"{kind}s.tsv"] for kind in kinds}
    if version == 1:
        parameters = listing.pop("parameter_files")[0]
        listing = {
            "format_version": 1,
            "parameter_file": parameters,
            "problems": [{"sbml_files": [MODEL], **listing}],
        }
    else:
        listing = {
            "format_version": "2.0.0",
            "model_files": {"model": {"location": MODEL, "language": "sbml"}},
            **listing,
        }
    return yaml.safe_dump(listing, sort_keys=False)
