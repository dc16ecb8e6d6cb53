"""A table of transitions, whose rates or probabilities may be formulas of parameters."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from engine import limits
from engine.arrays import Bools, Floats, Ints
from engine.errors import InputError, nearest
from engine.markov.process import Process
from engine.model.expr import Expr, evaluate, number, symbols_in
from engine.model.formula import parse_formula
from engine.tables import Table, TableSource, read_table
from engine.tables.cells import Cell, as_text, folded, is_number
from engine.tables.table import Names

SUM_TOLERANCE = 1e-5  # lets three times 0.333333 pass
_FROM, _TO = ("from", "source", "from state", "from_state"), ("to", "target", "to state", "to_state")
_RATE, _PROBABILITY = ("rate", "rates"), ("probability", "probabilities", "prob")
_NAME = re.compile(r"(?<![\w.])[^\W\d]\w*\b(?!\s*\()")
_DATE = re.compile(r"\d{4}-\d\d-\d\d\b|\d{1,2}/\d{1,2}/\d{2,4}$")

Start = str | Mapping[str, float]


@dataclass(frozen=True, eq=False)
class Chain:
    """Transition k leads from `sources[k]` to `targets[k]` and stands in row `rows[k]` of the table `name`.

    Its rate, or in discrete time its probability, is `formulas[k]` if there is one, and else `numbers[k]`.
    """

    name: str
    states: tuple[str, ...]
    continuous: bool
    sources: Ints
    targets: Ints
    rows: Ints
    numbers: Floats
    formulas: Mapping[int, Expr]
    notes: tuple[str, ...]

    @cached_property
    def parameters(self) -> tuple[str, ...]:
        return tuple(symbols_in(self.formulas.values()))

    def index(self, state: str) -> int:
        name = self._names.find(str(state))
        if name is None:
            listing = f" Its states are {', '.join(self.states[:10])}{', …' * (len(self.states) > 10)}."
            hint = nearest(str(state), self.states[: limits.STATES]) or listing
            raise InputError(f"{self.name} has no state '{state}'.{hint}")
        return self._indices[name]

    def distribution(self, start: Start) -> Floats:
        """The probability of each state, given one state or a mapping of states to probabilities."""
        shares = np.zeros(len(self.states))
        for state, share in start.items() if isinstance(start, Mapping) else [(start, 1.0)]:
            shares[self.index(state)] += share
        if not ((shares >= 0).all() and abs(shares.sum() - 1) <= SUM_TOLERANCE):
            raise InputError("The start probabilities must be at least 0 and sum to 1.")
        return shares / shares.sum()

    def process(self, values: Mapping[str, float]) -> Process:
        """The chain with these values for its parameters."""
        self._require(values)
        weights = self.numbers.copy()
        weights[list(self.formulas)] = evaluate(self.formulas.values(), values)
        self.check_weights(weights)
        if not self.continuous:
            weights /= self._sums(weights)[self.sources]
        kept = (weights > 0) & ((self.sources != self.targets) | (not self.continuous))
        places = self.sources[kept], self.targets[kept]
        return Process(sparse.csr_array((weights[kept], places), (len(self.states),) * 2), self.continuous)

    def _require(self, values: Mapping[str, float]) -> None:
        if lacking := [name for name in self.parameters if name not in values]:
            first = next(k for k, formula in self.formulas.items() if lacking[0] in symbols_in([formula]))
            also = f" (nor have {', '.join(lacking[1:10])})" if lacking[1:] else ""
            raise self._refusal(
                first,
                f"the parameter '{lacking[0]}' has no value{also}. "
                f"Give one with --set {lacking[0]}=VALUE, or in the campaign file.",
            )

    def check_weights(self, weights: Floats) -> None:
        kind = "rate" if self.continuous else "probability"
        faults: dict[str, Bools] = {"not a finite number": ~np.isfinite(weights), "negative": weights < 0}
        for fault, faulty in faults.items():
            if faulty.any():
                k = int(faulty.argmax())
                step = f"from '{self.states[self.sources[k]]}' to '{self.states[self.targets[k]]}'"
                raise self._refusal(k, f"the {kind} {step} is {fault} ({weights[k]:g}).")

    def _sums(self, weights: Floats) -> Floats:
        sums = np.bincount(self.sources, weights, len(self.states)).astype(float)
        wrong = np.abs(sums[self.sources] - 1) > SUM_TOLERANCE
        if wrong.any():
            first = int(wrong.argmax())
            state = self.sources[first]
            rows = ", ".join(map(str, self.rows[self.sources == state][:10]))
            raise self._refusal(
                first,
                f"the probabilities from '{self.states[state]}' (in rows {rows}) sum to {sums[state]:.7g}, "
                "not to 1. Staying in a state needs a row of its own, and a third may be written 1/3.",
            )
        return sums

    def _refusal(self, transition: int, cause: str) -> InputError:
        return InputError(f"{self.name}, row {self.rows[transition]}: {cause}")

    @cached_property
    def _names(self) -> Names:
        return Names(self.states)

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {state: index for index, state in enumerate(self.states)}


def read_chain(source: TableSource) -> Chain:
    """States are numbered as they first appear: those with a way out, and then the others."""
    table = read_table(source, [*_FROM, *_TO, *_RATE, *_PROBABILITY])
    from_column, to_column = table.require(*_FROM), table.require(*_TO)
    rate_column, probability_column = table.find(*_RATE), table.find(*_PROBABILITY)
    column = probability_column if rate_column is None else rate_column
    if column is None or None not in (rate_column, probability_column):
        raise table.refusal(
            "a chain has either a 'rate' column (continuous time) or a 'probability' column (discrete time). "
            + table.listing()
        )
    if not len(table):
        raise table.refusal("there are no transitions under the header.")
    origins, ends = _states(table, from_column), _states(table, to_column)
    indices = {state: index for index, state in enumerate(dict.fromkeys(origins + ends))}
    if len(indices) > limits.CHAIN_STATES:
        raise table.refusal(f"there are more than {limits.CHAIN_STATES:,} states, which is the limit.")
    _check_spellings(table, {from_column: origins, to_column: ends})
    sources, targets = (np.array([indices[state] for state in states]) for states in (origins, ends))
    numbers, formulas = _weights(table, column)
    notes = _notes(table, sources, targets, numbers, continuous=column == rate_column)
    if ignored := table.others({from_column, to_column, column}):
        notes.append(f"Ignored columns: {', '.join(ignored)}.")
    rows = np.array(table.rows)
    chain = Chain(
        table.name,
        tuple(indices),
        column == rate_column,
        sources,
        targets,
        rows,
        numbers,
        formulas,
        tuple(notes),
    )
    chain.check_weights(numbers)
    return chain


def _states(table: Table, column: int) -> list[str]:
    names = table.texts(column)
    for row, name in enumerate(names):
        if not name:
            raise table.cell_refusal("a state is needed here", row, column)
        if "\ufffd" in name:  # two names that lost their letters could pass for one
            raise table.refusal("the state's name is not UTF-8. Save the file as CSV (UTF-8).", row, column)
    return names


def _check_spellings(table: Table, names: Mapping[int, list[str]]) -> None:
    """A misspelt state would be a new one, never entered or never left. Yet Aa and aa may well be two."""
    origins, ends = map(set, names.values())
    alike: dict[str, list[str]] = {}
    for name in sorted(origins | ends):
        alike.setdefault(folded(name).removesuffix(".0").rstrip(".,;"), []).append(name)
    for twins in (twins for twins in alike.values() if len(twins) > 1):
        for name in twins:
            if name not in origins or name not in ends:
                column = next(column for column, texts in names.items() if name in texts)
                other = next(twin for twin in twins if twin != name)
                cause = (
                    f"is '{name}' the state '{other}'? If so, spell it alike. "
                    f"If not, confirm it with a row from '{name}' to itself."
                )
                raise table.refusal(cause, names[column].index(name), column)


def _weights(table: Table, column: int) -> tuple[Floats, dict[int, Expr]]:
    cells = table.columns[column]
    numeric = {cell: isinstance(cell, float) or not cell or is_number(cell) for cell in set(cells)}
    plain = np.array([numeric[cell] for cell in cells])
    numbers, sides = table.readings(column, plain)
    table.refuse_any(
        plain & (np.isnan(numbers) | (sides != 0)), column, "a number or a formula is needed here"
    )
    numbers[~plain] = 0
    formulas: dict[int, Expr] = {}
    parsed: dict[Cell, Expr] = {}
    for row in np.flatnonzero(~plain).tolist():
        if cells[row] not in parsed:
            parsed[cells[row]] = _formula(table, row, column)
        if (formula := parsed[cells[row]]).is_number:
            numbers[row] = formula.value
        else:
            formulas[row] = formula
    return numbers, formulas


def _formula(table: Table, row: int, column: int) -> Expr:
    text = as_text(table.columns[column][row]).removeprefix("=")
    if text.endswith("%") and is_number(percent := text[:-1].strip()):
        return number(table.read(percent, row, column)[0] / 100)
    if _DATE.match(text):
        raise table.refusal(f"'{text}' is a date. Did a spreadsheet make it of a fraction?", row, column)
    names = _NAME.findall(text)
    if "time" in names:
        raise table.refusal("a transition cannot depend on time. Use a perturbation's steps.", row, column)
    try:
        return parse_formula(text, names)
    except InputError as error:
        raise table.refusal(str(error), row, column) from None


def _notes(table: Table, sources: Ints, targets: Ints, numbers: Floats, continuous: bool) -> list[str]:
    """What is allowed, but may be a slip."""
    notes = []
    repeated = np.ones(len(sources), bool)
    repeated[np.unique(sources * (targets.max() + 1) + targets, return_index=True)[1]] = False
    if repeated.any():
        notes.append(f"Row {table.rows[repeated.argmax()]} repeats a transition: such rows are added up.")
    if continuous and (loops := (sources == targets) & (numbers > 0)).any():
        notes.append(f"Row {table.rows[loops.argmax()]} leads from a state to itself: such rates do nothing.")
    return notes
