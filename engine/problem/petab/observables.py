"""The observable table: formulas and noise, with placeholders that each reading or assay fills in."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from petab.v1 import C as V1
from petab.v2 import C as V2

from engine.errors import InputError
from engine.model.expr import Expr, substitute, symbol, symbols_in
from engine.problem.observation import Noise
from engine.problem.petab.files import Files
from engine.problem.petab.formulas import FormulaScope, names_in
from engine.problem.petab.names import IDENTIFIER
from engine.problem.petab.rows import Row, by_identifier, read_rows

_SCALES = {"lin": "linear", "log": "log", "log10": "log10"}
_DISTRIBUTIONS = [f"{scale}{name}" for scale in ("", "log-", "log10-") for name in ("normal", "laplace")]


@dataclass(frozen=True)
class Observable:
    """`inherited` has the value of each placeholder on which all of the problem's readings agree."""

    name: str
    formula: Expr
    noise: Noise
    formula_placeholders: tuple[str, ...]
    noise_placeholders: tuple[str, ...]
    inherited: Mapping[str, Expr] = field(default_factory=dict)

    @property
    def placeholders(self) -> tuple[str, ...]:
        return self.formula_placeholders + self.noise_placeholders

    def is_settled(self, formula: Expr, given: Collection[str] = ()) -> bool:
        """Whether each placeholder in its formula, or in its noise's, has a value."""
        return set(self.placeholders).intersection(symbols_in([formula])) <= {*self.inherited, *given}

    def formula_with(self, given: Mapping[str, Expr]) -> Expr:
        return self._fill(self.formula, given)

    def noise_with(self, given: Mapping[str, Expr]) -> Noise:
        return replace(self.noise, absolute=self._fill(self.noise.absolute, given))

    def _fill(self, formula: Expr, given: Mapping[str, Expr]) -> Expr:
        values = {**self.inherited, **given}
        needed = [name for name in symbols_in([formula]) if name in self.placeholders]
        for name in needed:
            if name not in values:
                raise InputError(
                    f"the problem's readings of '{self.name}' do not settle its placeholder '{name}'. "
                    "Give it a value in `placeholders`."
                )
        return substitute([formula], {symbol(name): values[name] for name in needed})[0]


def observable_rows(files: Files) -> dict[str, Row]:
    columns = (V1.OBSERVABLE_ID, V1.OBSERVABLE_FORMULA, V1.NOISE_FORMULA)
    return by_identifier(read_rows(files.tables["observable"], *columns), V1.OBSERVABLE_ID)


def read_observables(rows: Mapping[str, Row], scope: FormulaScope, version: int) -> dict[str, Observable]:
    """A formula may name the observables above it, and a noise formula also its own."""
    observables: dict[str, Observable] = {}
    earlier: dict[str, Expr] = {}
    for name, row in rows.items():
        own, noises = _v1_placeholders(name, row) if version == 1 else _v2_placeholders(row, scope)
        local = {placeholder: symbol(placeholder) for placeholder in (*own, *noises)}
        formula = scope.cell(row, V1.OBSERVABLE_FORMULA, {p: local[p] for p in own}, earlier)
        width = scope.cell(row, V1.NOISE_FORMULA, {**local, name: formula}, earlier)
        observables[name] = Observable(name, formula, _noise(row, width), own, noises)
        if not own:
            earlier[name] = formula
    return observables


def _noise(row: Row, width: Expr) -> Noise:
    """Version 1 has a column for the scale, where version 2 puts it in the distribution's name."""
    prefix, _, name = row.choice(V1.NOISE_DISTRIBUTION, _DISTRIBUTIONS, V1.NORMAL).rpartition("-")
    distribution: Any = name
    scale: Any = _SCALES[prefix or row.choice(V1.OBSERVABLE_TRANSFORMATION, _SCALES, V1.LIN)]
    return Noise(distribution, scale, absolute=width)


def _v1_placeholders(name: str, row: Row) -> tuple[tuple[str, ...], tuple[str, ...]]:
    used = names_in(row.required(V1.OBSERVABLE_FORMULA)) + names_in(row.required(V1.NOISE_FORMULA))
    return _numbered("observable", name, used, row), _numbered("noise", name, used, row)


def _numbered(kind: str, observable: str, used: Sequence[str], row: Row) -> tuple[str, ...]:
    found = {name for name in used if re.fullmatch(rf"{kind}Parameter\d+_{observable}", name)}
    expected = tuple(f"{kind}Parameter{k + 1}_{observable}" for k in range(len(found)))
    if missing := [name for name in expected if name not in found]:
        raise row.refusal(f"placeholders are numbered from 1 without gaps, but '{missing[0]}' is not used.")
    return expected


def _v2_placeholders(row: Row, scope: FormulaScope) -> tuple[tuple[str, ...], tuple[str, ...]]:
    used = names_in(f"{row.text(V1.OBSERVABLE_FORMULA)} {row.text(V1.NOISE_FORMULA)}")
    own = tuple(row.parts(V2.OBSERVABLE_PLACEHOLDERS, [name for name in used if name not in scope]))
    noises = tuple(
        row.parts(V2.NOISE_PLACEHOLDERS, [name for name in used if name not in scope and name not in own])
    )
    seen: set[str] = set()
    for name in (*own, *noises):
        if not IDENTIFIER.fullmatch(name) or name in scope.names or name in seen:
            raise row.refusal(f"the placeholder '{name[:60]}' must be an identifier that means nothing else.")
        seen.add(name)
    return own, noises
