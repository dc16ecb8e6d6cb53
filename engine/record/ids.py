"""Experiment ids and settings, for code that must not load a solver."""

import re
from collections.abc import Iterable, Mapping, Sequence

from engine.decimals import format_number
from engine.errors import InputError


def base_id(experiment_id: str) -> str:
    """The id on the menu, without what was chosen."""
    return experiment_id.partition("@")[0]


def spell_value(value: float | Sequence[float]) -> str:
    return ", ".join(map(format_number, value if isinstance(value, Sequence) else [value]))


def spell_settings(settings: Mapping[str, float | Sequence[float]]) -> str:
    return "; ".join(f"{name} = {spell_value(value)}" for name, value in settings.items())


def parse_settings(texts: Iterable[str]) -> dict[str, float | list[float]]:
    """As typed after --set: `dose=40`, `dose=40,start=2`, or for a list `T=300,549,310`."""
    settings: dict[str, float | list[float]] = {}
    for text in (part for whole in texts for part in re.split(r"[,;](?=[^,;]*=)", whole)):
        name, _, value = (part.strip() for part in text.partition("="))
        try:
            numbers = [float(number) for number in value.strip("[]").split(",")]
        except ValueError:
            raise InputError(f"'{text}': write a setting as in dose=40, or T=300,549,310.") from None
        if name in settings:
            raise InputError(f"'{name}' is set twice.")
        settings[name] = numbers if len(numbers) > 1 else numbers[0]
    return settings
