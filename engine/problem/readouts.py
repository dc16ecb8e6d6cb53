"""What `observe` can name, and the noise that each reading then has."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from engine.arrays import Floats
from engine.errors import InputError
from engine.model.expr import Expr, substitute, symbol, walk
from engine.model.protocol import Protocol
from engine.problem.keys import require, under
from engine.problem.observation import Noise, Series
from engine.problem.schema.campaign import CampaignSpec
from engine.problem.schema.menu import ReadingSpec
from engine.problem.scope import Scope
from engine.problem.source import Source

COLUMN_NAMES = ("time", "perturbation", "observable", "value")  # of a result table


@dataclass(frozen=True)
class Readout:
    name: str
    formula: Expr
    noise: Noise | None

    def series(self, perturbation: str, protocol: Protocol, times: Floats) -> Series:
        if self.noise is None:
            raise InputError(f"{self.name!r} has no noise. Add a [noise] table, or a 'noise' of its own.")
        if len(times) and times[0] < protocol.start:
            raise InputError(f"{perturbation!r} starts at time {protocol.start:g}, after the first reading.")
        return Series(perturbation, protocol, self.name, self.formula, self.noise, times)


class Readouts:
    def __init__(self, spec: CampaignSpec, source: Source, scope: Scope) -> None:
        self._source, self._scope = source, scope
        self.noise = scope.noise(spec.noise)
        self._inherited = {
            name: each.formula_with({})
            for name, each in source.observables.items()
            if each.is_settled(each.formula)
        }
        self.named: dict[str, Readout] = {}
        for name, own in spec.observables.items():
            with under("observables", name):
                if name.casefold() in COLUMN_NAMES:
                    raise InputError(f"{name!r} heads another column of a result table. Choose another name.")
                if name in source.observables:
                    raise InputError("the PEtab problem has an observable of this name. Choose another.")
                with under("formula"):
                    formula = self._with_earlier_observables(name if own.formula is None else own.formula)
                self.named[name] = Readout(name, formula, scope.noise(own.noise))

    def formulas(self) -> dict[str, Expr]:
        """The named formulas, and the model's own quantities that change in time."""
        named = {name: readout.formula for name, readout in self.named.items()}
        inherited = {
            name: formula
            for name, formula in self._inherited.items()
            if (each := self._source.observables[name]).is_settled(each.noise.absolute)
        }
        return {name: symbol(name) for name in self._scope.model.variables} | inherited | named

    def observed(
        self, names: Sequence[str], placeholders: Mapping[str, float | str], predicted: bool = False
    ) -> list[Readout]:
        """Each with only the noise that is its own. What is only `predicted` can do without."""
        values = {}
        inherited = self._source.observables
        offered = [each for name in names if name in inherited for each in inherited[name].placeholders]
        for placeholder, value in placeholders.items():
            with under("placeholders", placeholder):
                require(placeholder, offered, "a placeholder of a PEtab observable in 'observe'")
                values[placeholder] = self._scope.formula(value)
        with under("observe"):
            return [self._readout(name, values, predicted) for name in names]

    def measured(self, spec: ReadingSpec) -> list[Readout]:
        """An observable's noise comes before the assay's, and that before the campaign's."""
        if spec.count:
            return self._counted(spec, spec.count)
        noise = self._scope.noise(spec.noise) or self.noise
        observed = self.observed(spec.observe, spec.placeholders)
        return [Readout(each.name, each.formula, each.noise or noise) for each in observed]

    def _with_earlier_observables(self, text: float | str) -> Expr:
        named = self._inherited | {name: each.formula for name, each in self.named.items()}
        earlier = {name: formula for name, formula in named.items() if name not in self._scope.symbols}
        formula = self._scope.formula(text, earlier)
        return substitute([formula], {symbol(name): value for name, value in earlier.items()})[0]

    def _readout(self, name: str, placeholders: Mapping[str, Expr], predicted: bool) -> Readout:
        if name in self.named:
            return self.named[name]
        if name in self._source.observables:
            observable = self._source.observables[name]
            formula = observable.formula_with(placeholders)
            if predicted and not observable.is_settled(observable.noise.absolute, placeholders):
                return Readout(name, formula, None)
            return Readout(name, formula, observable.noise_with(placeholders))
        if re.fullmatch(r"(concentration|amount)\(\w+\)", name):
            return Readout(name, self._scope.formula(name), None)
        if name not in self._scope.symbols:
            known = [*self.named, *self._source.observables, *self._scope.symbols]
            require(name, known, "a symbol of the model or an observable")
        return Readout(name, symbol(name), None)

    def _counted(self, spec: ReadingSpec, individuals: int) -> list[Readout]:
        states = self._source.states
        if not states:
            with under("count"):
                raise InputError("only a Markov chain has individuals to count.")
        cells = self.observed(spec.observe or states, spec.placeholders)
        with under("observe"):
            if any(cell.noise for cell in cells):
                raise InputError("counts are multinomial, so these observables can have no 'noise'.")
            if sorted(state for cell in cells for state in summands(cell.formula)) != sorted(states):
                raise InputError(
                    "a count must cover each state once. List states, or observables that are sums of states."
                )
        noise = Noise("count", individuals=individuals)
        return [Readout(cell.name, cell.formula, noise) for cell in cells]


def summands(formula: Expr) -> list[str]:
    """The symbols that a plain sum adds up. Anything else in it shows as an empty name."""
    terms = [arg for node in walk([formula]) for arg in node.args if node.op == "add"] + [formula]
    return [term.name for term in terms if term.op != "add"]
