"""Where a result's rows come from: this experiment, which of its perturbations, and how many subjects."""

import re

import numpy as np
from numpy.typing import NDArray

from engine.errors import nearest
from engine.problem.problem import Experiment, Problem
from engine.record.ids import base_id
from engine.tables.table import Names, Table

_CONDITIONS = ("condition", "treatment", "strain", "genotype")
_SUBJECT = re.compile(
    r"(subject|subj|patient|individual|participant|animal|mouse|rat|donor)[ _]?(id|no\.?|#)?"
)


def check_experiment(problem: Problem, experiment: Experiment, table: Table) -> int | None:
    """Refuses a table that names another experiment, as an order sheet does. Gives the naming column."""
    own = base_id(experiment.id)
    column = table.find("experiment")
    in_rows = (
        {} if column is None else {text: row for row, text in reversed(list(enumerate(table.texts(column))))}
    )
    in_title = dict.fromkeys(word.strip(".,;()\"'") for text in table.preamble for word in text.split())
    named: dict[str, int | None] = {word: None for word in in_title if "/" in word}
    if any(base_id(word) == own for word in named):
        named.clear()
    for text, row in (named | in_rows).items():
        other = base_id(text)
        if other != own and other in problem.experiments and own in problem.experiments:
            cause = f"this is the result of '{text}', not of '{experiment.id}'."
            raise table.refusal(cause) if row is None else table.refusal(cause, row, column)
    return column


def perturbations_of_rows(
    problem: Problem, experiment: Experiment, table: Table, taken: set[int]
) -> tuple[NDArray[np.str_], int | None]:
    """Each row's perturbation, and the column that gives it. Columns in `taken` have another meaning."""
    ordered = list(dict.fromkeys(series.perturbation for series in experiment.series))
    known = Names([*ordered, *problem.perturbations])
    column = _perturbation_column(table, known, taken)
    if column is None:
        for text in table.preamble:
            if known.find(text) not in (None, *ordered):
                raise table.refusal(f"'{text}' above the header is not a perturbation of '{experiment.id}'.")
        if len(ordered) > 1:
            raise table.refusal(
                f"'{experiment.id}' covers {', '.join(ordered)}, so its result needs a 'perturbation' column."
            )
        return np.full(len(table), ordered[0]), None
    texts = table.texts(column)
    names = {text: known.find(text) for text in dict.fromkeys(texts)}
    if len(ordered) == 1 and "" in names:
        names[""] = ordered[0]
    for text, name in names.items():
        if name not in ordered:
            hint = "" if name else nearest(text, ordered)
            cause = (
                f"'{text}' is not a perturbation of '{experiment.id}', which has {', '.join(ordered)}.{hint}"
            )
            raise table.refusal(cause, texts.index(text), column)
    return np.array([names[text] for text in texts]), column


def check_subjects(table: Table, pool: bool, taken: set[int]) -> list[str]:
    """Refuses several subjects unless they are pooled. Gives the notes for the user."""
    for column, heading in enumerate(table.header):
        is_id = heading.casefold() == "id"
        if column in taken or not (is_id or _SUBJECT.fullmatch(heading.casefold())):
            continue
        texts = table.texts(column)
        subjects = [subject for subject in dict.fromkeys(texts) if subject]
        if len(subjects) < 2 or (is_id and len(subjects) == len(texts)):  # the latter only numbers the rows
            continue
        if pool:
            return [f"The readings of {len(subjects)} subjects are pooled as replicates."]
        raise table.refusal(
            f"the result has {len(subjects)} subjects, and variation between subjects is not modelled. "
            "Hand it in with --pool to treat them as replicates.",
            texts.index(subjects[1]),
            column,
        )
    return []


def _perturbation_column(table: Table, known: Names, taken: set[int]) -> int | None:
    """A column such as "treatment" counts if it tells rows apart: they must not pass for replicates."""
    if (column := table.find("perturbation")) is not None:
        return column
    for column, heading in enumerate(table.header):
        if heading.casefold() in _CONDITIONS and column not in taken:
            texts = set(table.texts(column)) - {""}
            if len(texts) > 1 or any(map(known.find, texts)):
                return column
    return None
