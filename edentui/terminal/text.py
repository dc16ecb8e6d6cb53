"""Users' text made safe for a terminal, and numbers as people read them."""

import math
import re
from collections.abc import Sequence

from rich.text import Text

from engine.record import money

price = money.show  # as the journal words it: a sum that someone wrote is never rounded

# Control codes (C0, DEL, C1), line separators, marks that reorder text, and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    """One line that a terminal only prints: white space becomes a blank, other codes are spelled out."""
    return _UNPRINTABLE.sub(_spell_out, text)


def _spell_out(match: re.Match[str]) -> str:
    return " " if match[0].isspace() else match[0].encode("unicode_escape").decode()


def safe(text: str, style: str = "") -> Text:
    """For Rich and Textual, which would read a bare string as markup."""
    return Text(plain(text), style)


def number(value: float | None, digits: int = 3) -> str:
    """So many significant digits, with an exponent only for the very large and the very small."""
    if value is None or math.isnan(value):
        return "-"
    rounded = f"{value:.{digits}g}"
    if 1 <= abs(float(rounded)) < 1e6 and "e" in rounded:
        return f"{float(rounded):.0f}"
    return re.sub(r"e\+?(-?)0*", r"e\1", rounded)


def estimate_and_interval(estimate: float, low: float, high: float) -> tuple[str, str, str]:
    """With as many digits as it takes to tell the ends of the interval apart."""
    digits = next((n for n in range(3, 9) if number(low, n - 1) != number(high, n - 1)), 6)
    return number(estimate, digits), number(low, digits), number(high, digits)


def percent(share: float | None) -> str:
    """Never rounds to 100% what is not all."""
    if share is None or not math.isfinite(share):
        return "-"
    return ">99%" if 0.995 <= share < 1 else f"{round(100 * share)}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(items: Sequence[str], most: int | None = None, comma: str = ", ", last: str = " and ") -> str:
    """As in "a, b and c", or with `most` in "a, b and 3 more"."""
    if most and len(items) > most:
        return f"{comma.join(items[:most])}, and {len(items) - most:,} more"
    return last.join(filter(None, [comma.join(items[:-1]), *items[-1:]]))


def in_full(value: float) -> str:
    """For a sum that is compared with a count: from 100 on, to the last whole number."""
    return f"{value:,.0f}" if 100 <= value < 1e9 else number(value)
