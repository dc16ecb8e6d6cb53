"""How a proposal's gain falls off around each of its settings, in words."""

from edentui.terminal.text import price
from engine.decimals import format_number
from engine.record.reports import Falloff, Option

LEGEND = "Gains are shares of the proposal's, with the other settings held. A ! breaks a constraint."


def cells(row: Falloff) -> list[tuple[str, str, str]]:
    """For each value: itself, what it would give, and whether it is "chosen", "barred" or neither ("")."""
    is_priced = len(set(row["prices"])) > 1
    return [
        (
            "!" * bool(barred) + format_number(value),
            f"{gain:.0%}" + f" for {price(cost)}" * is_priced,
            "chosen" if value == row["chosen"] else "barred" * bool(barred),
        )
        for value, gain, cost, barred in zip(
            row["values"], row["gains"], row["prices"], row["barred"], strict=True
        )
    ]


def limited_by(option: Option | None) -> str:
    if not (names := option.get("limited_by") if option else None):
        return ""
    listed = ", ".join(f"'{name}'" for name in names)
    return f"Other choices would gain more, but would break {listed}."
