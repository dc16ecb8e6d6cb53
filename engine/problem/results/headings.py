"""What one heading says. "S_sd (µM)" under "inhibitor" has an observable, a statistic, a unit and more."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from engine.problem.results.task import BLANK, Task
from engine.tables.cells import folded, split_heading
from engine.tables.table import Names
from engine.tables.times import TimeHeading, time_heading
from engine.tables.units import looks_like_unit, time_unit

NAME_HEADINGS = ("observable", "parameter", "observableid", "variable", "species", "analyte", "state")
VALUE_HEADINGS = ("value", "measurement", "reading", "dv", "count")

_STATISTICS = {
    "mean": "mean|means|average|avg|ave|mittelwert|mw|moyenne|promedio",
    "sd": (
        "sd|s d|std|stdev|stddev|std dev|st dev|standard deviation|sigma|σ|écart type|ecart type|stabw"
        "|standardabweichung|±|+/"
    ),
    "sem": "se|sem|s e|s e m|stderr|std err|std error|standard error|standard error of the mean",
    "n": "n|replicates|reps|n reps|n replicates|number of replicates|sample size",
    "other": (
        "err|error|cv|%cv|cv%|rsd|ci|95%|ci95|var|variance|median|min|max|lower|upper|iqr|range|sum|total|auc"
    ),
}
_STATISTIC_OF = {word: kind for kind, words in _STATISTICS.items() for word in words.split("|")}
_FILLERS = ("of", "in", "conc", "concentration", "rep", "replicate", "r", "#")
_WORD = re.compile(r"±|[^\s_.,:;±-]+")
_NUMBERED = re.compile(r"(?:r|rep|replicate|run|trial|#)?(\d{1,3})")
_SIZE = re.compile(r"n ?= ?([1-9]\d{0,3})", re.IGNORECASE)
_DOSE = re.compile(r"\d+[ _](\S+)")
_LONGEST_HEADING = 150  # letters: more are a sentence, or a whole line that is split at the wrong mark
_LONGEST_NAME = 6  # words


@dataclass
class Heading:
    """`name` is the folded text without its unit. `rest` has its own words that mean nothing here, and
    `group` the same of the row above."""

    text: str
    name: str = ""
    unit: str = ""
    time: TimeHeading | None = None
    observable: str | None = None
    value_word: str | None = None
    statistics: list[str] = field(default_factory=list)
    replicate: int | None = None
    size: int | None = None  # of each mean, as in "(n = 3)"
    perturbation: str | None = None
    rest: list[str] = field(default_factory=list)
    group: str = ""

    @property
    def statistic(self) -> str:
        """ "Mean ± SD" is a mean, and "± SEM" a standard error."""
        return next((kind for kind in ("mean", "other", "sem", "sd", "n") if kind in self.statistics), "")


def statistic_of(text: str) -> str | None:
    return _STATISTIC_OF.get(" ".join(_WORD.findall(folded(text))))


class Vocabulary:
    """The names that headings may use. A column that the user names for an observable takes its place."""

    def __init__(self, task: Task) -> None:
        self._task = task
        said = {name: each for name, each in task.options.columns.items() if name in task.observable_names}
        self._meanings = {name: name for name in task.observable_names if name not in said}
        self._meanings |= {heading: name for name, headings in said.items() for heading in headings}
        self._names = Names(self._meanings)

    def observable(self, text: str) -> str | None:
        return self._meanings.get(self._names.find(text) or "")

    def is_time_unit(self, text: str) -> bool:
        """Above the header, "S" is a name and not the second."""
        return bool(time_unit(text)) and not (text.isupper() or text in self._meanings)

    def parse(self, parts: Sequence[str], above: str = "") -> Heading:
        """`parts` are the column's cells in the header rows, and `above` is any text over those."""
        parts = [part for part in dict.fromkeys(parts) if part]
        heading = Heading(" ".join(parts))
        if len(heading.text) > _LONGEST_HEADING and not self.observable(heading.text):
            heading.name, heading.rest = heading.text, [heading.text]
            return heading
        heading.name = " ".join(_WORD.findall(folded(split_heading(parts[0], ())[0]))) if parts else ""
        heading.time = self._time([*parts, above] if parts and self.is_time_unit(above) else parts)
        for part in parts:
            self._add(heading, part, is_below=part != parts[0])
        if above and heading.time is None and not self.is_time_unit(above):
            own, heading.rest = heading.rest, []
            self._add(heading, above[:_LONGEST_HEADING])
            heading.group, heading.rest = above if heading.rest else "", own
        return heading

    def _time(self, parts: list[str]) -> TimeHeading | None:
        if not parts or (parts[0] in self._meanings and parts[0] != "t") or parts[0] in self._task.ordered:
            return None
        if parts[0] == "T" and "T" in self._task.condition_names:
            return None
        found = time_heading(parts[0])
        if found and not found.unit and len(parts) > 1:
            return time_heading(f"{parts[0]} ({parts[1].strip('()[]-')})")
        return found

    def _add(self, heading: Heading, text: str, is_below: bool = False) -> None:
        is_unit = text[0] in "([" or looks_like_unit(text) or bool(time_unit(text))
        if is_below and (is_unit or heading.observable) and not self.observable(text.strip("[]")):
            return self._add_bracket(heading, text.strip("()[]-"))
        if not is_below and text in self._task.condition_names and not self.observable(text):
            return heading.rest.append(text)  # a ligand "L" is no litre
        name, _, unit = (part.strip() for part in text.partition("/"))
        if self.observable(name) and looks_like_unit(unit):
            text, heading.unit = name, unit
        while not self.observable(text) and (split := split_heading(text, ()))[0] != text:
            text, bracket = split
            self._add_bracket(heading, bracket, is_of_statistic=bool(statistic_of(text)))
        return heading.rest.extend(self._add_words(heading, text, has_names=True))

    def _add_bracket(self, heading: Heading, text: str, is_of_statistic: bool = False) -> None:
        """What brackets hold is the unit, unless it is a statistic, a replicate or a perturbation, or
        the observable in "mean(S)"."""
        for item in filter(None, re.split(r"[,;] ", text)):
            trial = Heading("")
            if size := _SIZE.fullmatch(item):
                heading.size = int(size[1])
            elif heading.observable is None and item in self._task.ordered and is_of_statistic:
                heading.observable = item
            elif time_unit(item) or self._add_words(trial, item, has_names=False):
                heading.unit = f"{item} {heading.unit}".strip()
            else:
                self._add_words(heading, item, has_names=False)

    def _add_words(self, heading: Heading, text: str, has_names: bool) -> list[str]:
        """Takes the longest run of words that means something, again and again. Gives the other words."""
        if has_names and not heading.observable and text in self._meanings:
            heading.observable = self._meanings[text]
            return []
        words, rest = list(_WORD.finditer(text)), []
        while words:
            for count in range(min(len(words), _LONGEST_NAME), 0, -1):
                if self._takes(heading, text[words[0].start() : words[count - 1].end()], has_names):
                    break
            else:
                rest.append(words[0][0])
            del words[:count]
        return rest

    def _takes(self, heading: Heading, words: str, has_names: bool) -> bool:
        may_name = has_names and not heading.observable
        if may_name and words in self._meanings:
            heading.observable = self._meanings[words]
        elif not heading.perturbation and (perturbation := self._task.perturbation(words)):
            heading.perturbation = perturbation
        elif statistic := statistic_of(words):
            heading.statistics.append(statistic)
        elif may_name and self.observable(words):
            heading.observable = self.observable(words)
        elif (dose := _DOSE.fullmatch(words)) and looks_like_unit(dose[1]) and not self.observable(dose[1]):
            heading.unit = words  # "S 2 mM" is no second replicate, and is refused with the units
        elif folded(words) in VALUE_HEADINGS and not heading.value_word:
            heading.value_word = folded(words)
        elif self._task.is_blank(words):
            heading.perturbation = BLANK
        elif (numbered := _NUMBERED.fullmatch(folded(words))) and heading.replicate is None:
            heading.replicate = int(numbered[1])
        elif has_names and looks_like_unit(words) and not heading.unit and not self.observable(words):
            heading.unit = words
        else:
            return folded(words) in _FILLERS
        return True
