"""Colours, and the small drawings that several panels share."""

from collections.abc import Sequence

from rich.terminal_theme import TerminalTheme
from rich.text import Text
from textual.app import App
from textual.color import Color
from textual.notifications import SeverityLevel
from textual.theme import Theme

from edentui.dashboard.terminal import AsciiTerminal
from edentui.terminal.text import safe

_BACKGROUND, _FOREGROUND = "#12161c", "#d8dee9"
_BLACK_TO_WHITE = ["#12161c", "#f7768e", "#9ece6a", "#e8b862", "#7aa2f7", "#c79af7", "#5fd0dc", "#d8dee9"]

THEME = Theme(
    "eden",
    primary="#5fd0dc",
    accent="#5fd0dc",
    warning="#e8b862",
    error="#f7768e",
    success="#9ece6a",
    foreground=_FOREGROUND,
    background=_BACKGROUND,
    surface="#1a202a",
    panel="#262e3b",
    variables={"border": "#5fd0dc", "border-blurred": "#465266", "scrollbar": "#465266"},
)
# What the colour names in Rich styles mean under that theme.
PALETTE = TerminalTheme(
    Color.parse(_BACKGROUND).rgb, Color.parse(_FOREGROUND).rgb, [Color.parse(c).rgb for c in _BLACK_TO_WHITE]
)


def is_ascii(app: App) -> bool:
    return app.driver_class is AsciiTerminal


def band_style(app: App) -> str:
    """A tint where the terminal has colours enough, and shading where it has not."""
    rich_in_colours = app.console.color_system in ("256", "truecolor")
    return "on #23404f" if rich_in_colours and not app.no_color and not is_ascii(app) else "dim"


def paragraphs(text: str, style: str = "") -> Text:
    return Text("\n").join(safe(line, style) for line in text.splitlines())


def announce(app: App, text: str, severity: SeverityLevel = "information") -> None:
    seconds = 4 if severity == "information" else 15
    app.notify(paragraphs(text).plain, severity=severity, timeout=seconds, markup=False)


def bar(width: int, *parts: tuple[float, str, str]) -> Text:
    """Each part is a share of the width, a character and a style. A part that is not nothing is seen."""
    drawn, reached = Text(), 0.0
    for share, character, style in parts:
        if share > 0:
            reached = min(reached + share, 1.0)
            cells = min(max(round(reached * width) - len(drawn), 1), width - len(drawn))
            drawn.append(character * cells, style)
    return drawn.append("·" * (width - len(drawn)), "dim")


def meter(share: float, width: int, style: str = "cyan") -> Text:
    return bar(width, (share, "━", style))


def facts(*pairs: tuple[str, str]) -> Text:
    """Values in a row, each after its name."""
    return Text("  ").join(Text.assemble((f"{name} ", "dim"), (value, "bold")) for name, value in pairs)


def side_by_side(cells: Sequence[Text], width: int) -> list[Text]:
    """As many to a line as fit."""
    room = max((cell.cell_len for cell in cells), default=0)
    across = max((width + 2) // (room + 2), 1)
    padded = [cell + " " * (room - cell.cell_len) for cell in cells]
    return [Text("  ").join(padded[start : start + across]) for start in range(0, len(cells), across)]


def ends_apart(left: Text, right: Text, width: int) -> Text:
    """One line. The left part gives way."""
    left.truncate(max(width - right.cell_len - 1, 1), overflow="ellipsis", pad=True)
    line = Text.assemble(left, " ", right)
    line.truncate(width)
    return line
