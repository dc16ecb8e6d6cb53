"""What the names in a campaign file mean."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from engine.errors import InputError
from engine.model.expr import TIME, ZERO, Expr, number, symbols_in
from engine.model.model import Model
from engine.problem.keys import require, under
from engine.problem.observation import Noise
from engine.problem.problem import Unknown
from engine.problem.schema.noise import NoiseSpec


class Scope:
    """The model's symbols and the unknowns. It notes which names formulas use, so that typos show."""

    def __init__(self, model: Model, unknowns: Iterable[Unknown]) -> None:
        self.unknowns: Mapping[str, Unknown] = {unknown.name: unknown for unknown in unknowns}
        declared = dict.fromkeys(name for name in self.unknowns if name not in model.initial)
        self.model = replace(model, initial={**model.initial, **declared})
        self.symbols = dict.fromkeys(self.model.symbols)
        self.computed = {
            name: formula
            for name, formula in {**model.initial, **model.rules}.items()
            if formula and not formula.is_number and name not in self.unknowns
        }
        self.used: set[str] = set()

    def formula(self, value: float | str, also: Collection[str] = ()) -> Expr:
        if not isinstance(value, str):
            return number(value)
        formula = self.model.formula(value, also)
        if formula.is_number and not abs(formula.value) < float("inf"):
            raise InputError(f"{value!r} is not a finite number.")
        self.used.update(symbols_in([formula]))
        return formula

    def noise(self, spec: NoiseSpec | None) -> Noise | None:
        if spec is None:
            return None
        with under("noise"):
            if spec.distribution == "negative_binomial":
                if (dispersion := self._level(spec, "dispersion")) is ZERO:
                    raise InputError("'dispersion' must be positive. The smaller, the more counts scatter.")
                return Noise(spec.distribution, relative=dispersion**-0.5)
            if spec.distribution != "normal":
                return Noise(spec.distribution, individuals=spec.trials or 0)
            absolute, relative, log10_sd = (self._level(spec, key) for key in _LEVELS)
            if log10_sd is not ZERO:
                # No log-normal reading is at or under 0, so such a floor changes nothing.
                floor = spec.floor if spec.floor and spec.floor > 0 else None
                return Noise(scale="log10", absolute=log10_sd, floor=floor)
            if absolute is ZERO and relative is ZERO:
                raise InputError("no reading is free of noise: give 'absolute', 'relative' or 'log10_sd'.")
            return Noise(absolute=absolute, relative=relative, floor=spec.floor)

    def _level(self, spec: NoiseSpec, key: str) -> Expr:
        with under(key):
            level = self.formula(getattr(spec, key))
            if level.is_number and level.value < 0:
                raise InputError("a noise level cannot be negative.")
            for name in symbols_in([level]):
                require("time" if name == TIME.name else name, self.unknowns, "an unknown in [parameters]")
                if level.name == name and self.unknowns[name].lower < 0:
                    raise InputError(f"a noise level cannot be negative, but the bounds of {name!r} are.")
            return level


_LEVELS = ("absolute", "relative", "log10_sd")
