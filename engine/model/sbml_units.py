"""The unit of time that an SBML model states."""

import math

import libsbml

_SECONDS_IN = {"ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0, "day": 86_400.0, "week": 604_800.0}


def time_unit(sbml: libsbml.Model) -> str | None:
    """Such as "min", or "1800 s". Level 2 defaults to seconds, but a default says nothing of the author."""
    name = sbml.getTimeUnits() if sbml.getLevel() > 2 else "time"
    if name == "second":
        return "s"
    definition = sbml.getUnitDefinition(name)
    units = list(definition.getListOfUnits()) if definition else []
    if [unit.getExponentAsDouble() for unit in units if not unit.isDimensionless()] != [1]:
        return None
    if not any(unit.isSecond() for unit in units):
        return None
    factors = [(unit.getMultiplier(), unit.getScale(), unit.getExponentAsDouble()) for unit in units]
    if not all(
        1e-30 < multiplier < 1e30 and abs(scale) < 30 and abs(power) < 5
        for multiplier, scale, power in factors
    ):
        return None
    seconds = math.prod((multiplier * 10.0**scale) ** power for multiplier, scale, power in factors)
    return next(
        (word for word, size in _SECONDS_IN.items() if math.isclose(size, seconds)), f"{seconds:.15g} s"
    )
