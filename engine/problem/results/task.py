"""One reading of one file: what was ordered, what the user said, and what they are to be told."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from engine.arrays import Floats
from engine.errors import InputError, nearest
from engine.problem.conditions import Conditions, condition_names
from engine.problem.problem import Experiment, Problem
from engine.problem.results.missing import MissingCodes
from engine.record.ids import base_id
from engine.record.options import Options
from engine.tables.cells import folded
from engine.tables.table import Names

ROLES = ("time", "perturbation", "observable", "value", "n", "replicate", "well", "subject", "blank")
BLANK = "(blank)"  # stands for the perturbation of a blank

_BLANK = re.compile(r"(blanks?|blk|blanc|blanco|leerwert|background|(medi(um|a)|buffer)[ _]only)[ _]?\d*")
_START_VALUE = re.compile(r"(.+)\(0\)|initial[ _](.+)", re.IGNORECASE)
_CODED = re.compile(r"@s[0-9a-f]{8}$")  # an id that stands for settings, not for chosen times
_LISTED = 8


@dataclass(eq=False)
class Task:
    """With `any_observable`, the experiment's series are what the file may hold, not what it must hold.

    `order` is the id of the proposal that the file answers. `usual_time_unit` is what the user said of an
    earlier file of this shape. A `lenient` reading notes a doubt in place of refusing the file.
    `ordered_as` is the id on the order sheet, where the lab has since been found to have done otherwise.
    With `is_new`, the user vouches that numbers which recur are no copies.
    """

    problem: Problem
    experiment: Experiment
    options: Options
    any_observable: bool = False
    order: str | None = None
    usual_time_unit: str | None = None
    lenient: bool = False
    ordered_as: str | None = None
    is_new: bool = False
    notes: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    units: dict[str, str] = field(default_factory=dict)  # as in `Account`

    def __post_init__(self) -> None:
        known = [*self.observable_names, *ROLES, *self.condition_names]
        for name in self.options.columns:
            if name not in known and not self.started_by(name):
                cause = f"'{name}' is neither an observable, nor a known quantity of the model, nor 'time'."
                raise InputError(f"{cause}{nearest(name, known)} The name comes first, as in P=OD600.")

    @cached_property
    def ordered(self) -> list[str]:
        return list(dict.fromkeys(series.observable for series in self.experiment.series))

    @cached_property
    def lanes(self) -> list[str]:
        return list(dict.fromkeys(series.perturbation for series in self.experiment.series))

    @cached_property
    def times(self) -> Floats:
        return np.unique(np.concatenate([series.times for series in self.experiment.series]))

    @cached_property
    def observable_names(self) -> list[str]:
        return [*self.ordered, *self.problem.observables, *(each.name for each in self.problem.unknowns)]

    @cached_property
    def condition_names(self) -> list[str]:
        if is_reveal(self.experiment):
            return []
        return [*condition_names(self.problem, self.experiment), *Conditions.of(self.problem).names("")]

    @cached_property
    def conditions(self) -> Names:
        return Names(self.condition_names)

    @cached_property
    def perturbations(self) -> Names:
        return Names(filter(None, [*self.lanes, *self.problem.perturbations]))

    @cached_property
    def sole_observable(self) -> str | None:
        """What a column that is only called "value" holds."""
        assay = self.experiment.assay
        menu = (each for each in self.problem.experiments.values() if assay and each.assay == assay)
        measured = (
            {series.observable for each in menu for series in each.series} if self.any_observable else ()
        )
        names = measured or self.ordered
        return next(iter(names)) if len(names) == 1 else None

    @cached_property
    def codes(self) -> MissingCodes:
        return MissingCodes(self.options.missing, self.doubt)

    def perturbation(self, text: str) -> str | None:
        """ "Wild type" is wild_type."""
        return self.perturbations.find(text) or self.perturbations.find(re.sub(r"[ -]", "_", text))

    def is_other(self, text: str) -> bool:
        """Whether it is the id of another experiment: on the menu, or of this one with other settings."""
        own, menu = self.experiment.id, self.problem.experiments
        if base_id(own) not in menu or base_id(text) not in menu or text in (own, self.ordered_as):
            return False
        return base_id(text) != base_id(own) or all(map(_CODED.search, (own, text)))

    def is_blank(self, text: str) -> bool:
        return bool(_BLANK.fullmatch(folded(text))) and not self.perturbation(text)

    def ignores(self, heading: str) -> bool:
        return folded(heading) in map(folded, self.options.ignore)

    def started_by(self, heading: str) -> str | None:
        """The state whose value at the start a heading such as "S(0)" gives."""
        match = _START_VALUE.fullmatch(heading)
        return self.conditions.find(match[1] or match[2]) if match else None

    def doubt(self, refusal: InputError) -> None:
        refuse_or_note(self.lenient, self.notes, refusal)


def refuse_or_note(lenient: bool, notes: list[str], refusal: InputError) -> None:
    if not lenient:
        raise refusal
    notes.append(f"It is read as when the run began, though today it would be refused: {refusal}")


def is_reveal(experiment: Experiment) -> bool:
    """Whether it measures parameters directly: it has no perturbation, and its result has no times."""
    return all(not series.perturbation and not series.times.any() for series in experiment.series)


def listed(items: Sequence[object]) -> str:
    more = f" and {len(items) - _LISTED:,} more" if len(items) > _LISTED else ""
    return ", ".join(str(item)[:60] for item in items[:_LISTED]) + more


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
