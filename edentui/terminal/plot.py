"""Line plots for a terminal, as a Rich renderable: in braille dots, or in ASCII."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from numpy.typing import ArrayLike
from rich.console import Console, ConsoleOptions, RenderResult
from rich.style import Style
from rich.text import Text

from edentui.terminal.axis import Axis
from edentui.terminal.text import safe
from engine.arrays import Bools, Floats, Ints

COLOURS = ["cyan", "yellow", "magenta", "green", "blue", "red"]

_BLANK_BRAILLE = 0x2800
_DOTS = np.array([[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]])  # a cell's [row, column] -> bit
_ASCII_PENS = "*x#%@+"
_ASCII_FRAME = str.maketrans("│┤└─┬░●▲▼", "|++-+.o^v")


@dataclass(frozen=True, eq=False)
class Line:
    """NaN breaks the line, as does a value that a logarithmic axis cannot show."""

    x: ArrayLike
    y: ArrayLike
    label: str = ""
    style: str = ""


@dataclass(frozen=True, eq=False)
class Points:
    x: ArrayLike
    y: ArrayLike
    label: str = ""
    style: str = ""
    marker: str = "●"


@dataclass(frozen=True, eq=False)
class ShadedBand:
    """`x` ascends. A style with a background colour tints the area; any other shades it."""

    x: ArrayLike
    low: ArrayLike
    high: ArrayLike
    label: str = ""
    style: str = "dim"


Layer = Line | Points | ShadedBand


@dataclass(frozen=True, eq=False)
class Plot:
    """As wide as the console. `height` counts every line, the title and the legend too.

    Later layers cover earlier ones, so bands go first. ASCII is also used where the console needs it.
    """

    layers: Sequence[Layer]
    title: str = ""
    x_label: str = ""
    log_x: bool = False
    log_y: bool = False
    whole_x: bool = False
    height: int = 16
    ascii: bool = False

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        ascii = self.ascii or options.ascii_only
        heading = [safe(self.title, "bold")] if self.title else []
        legend = _legend(self.layers, options.max_width, ascii)[: max(self.height // 5, 1)]
        rows = max(self.height - len(heading) - len(legend) - 2, 2)
        for line in (*heading, *self._framed(options.max_width, rows, ascii), *legend):
            line.no_wrap, line.overflow = True, "crop"
            if ascii:
                line.plain = line.plain.translate(_ASCII_FRAME)
            yield line

    def _framed(self, width: int, rows: int, ascii: bool) -> Iterator[Text]:
        x_axis = Axis.around(_joined([layer.x for layer in self.layers]), self.log_x, self.whole_x)
        y_axis = Axis.around(_joined([y for layer in self.layers for y in heights(layer)]), self.log_y)
        labels = {
            int(_dot(1 - share, 4 * rows)) // 4: text for share, text in y_axis.ticks(min(rows // 2 + 1, 9))
        }
        margin = max(map(len, labels.values()), default=0)
        canvas = _Canvas(max(width - margin - 1, 2), rows, x_axis, y_axis)
        for layer, pen in zip(self.layers, _pens(self.layers, ascii), strict=True):
            canvas.draw(layer, pen)
        for row, cells in enumerate(canvas.lines()):
            edge = f"{labels[row]:>{margin}}┤" if row in labels else f"{'':{margin}}│"
            yield Text.assemble((edge, "dim"), cells)
        rule, numbers = _x_scale(x_axis, canvas.columns, safe(self.x_label).plain)
        yield Text(f"{'':{margin}}└{rule}", "dim")
        yield Text(f"{'':{margin}} {numbers}", "dim")


def heights(layer: Layer) -> list[ArrayLike]:
    return [layer.low, layer.high] if isinstance(layer, ShadedBand) else [layer.y]


def _joined(parts: Sequence[ArrayLike]) -> Floats:
    return np.concatenate([np.empty(0), *(np.asarray(part, dtype=float) for part in parts)])


def _dot(share: ArrayLike, dots: int) -> Ints:
    return np.rint(np.asarray(share) * (dots - 1)).astype(np.int64)


def _pens(layers: Sequence[Layer], ascii: bool) -> list[str]:
    """The character that each layer is drawn with; none for a line of braille dots."""
    styles = list(dict.fromkeys(layer.style for layer in layers if isinstance(layer, Line)))

    def pen(layer: Layer) -> str:
        if isinstance(layer, ShadedBand):
            return " " if Style.parse(layer.style).bgcolor and not ascii else "░"
        if isinstance(layer, Points):
            return layer.marker
        return _ASCII_PENS[styles.index(layer.style) % len(_ASCII_PENS)] if ascii else ""

    return [pen(layer) for layer in layers]


def _legend(layers: Sequence[Layer], width: int, ascii: bool) -> list[Text]:
    lines: list[Text] = []
    for layer, pen in zip(layers, _pens(layers, ascii), strict=True):
        if not layer.label:
            continue
        sample = pen if isinstance(layer, Points) else 2 * (pen or "⠒")
        entry = Text.assemble((sample, layer.style), " ", safe(layer.label))
        if lines and lines[-1].cell_len + 2 + entry.cell_len <= width:
            lines[-1].append("  ").append(entry)
        else:
            lines.append(entry)
    return lines


def _x_scale(axis: Axis, columns: int, label: str) -> tuple[str, str]:
    """The rule with its ticks, and the numbers under it. The label takes the rule's right end."""
    rule, numbers = ["─"] * columns, ""
    for share, text in axis.ticks(columns // 7):
        column = int(_dot(share, 2 * columns)) // 2
        start = max(min(column - len(text) // 2, columns - len(text)), 0)
        if start > len(numbers) or not numbers:
            rule[column] = "┬"
            numbers = numbers.ljust(start) + text
    if label and len(label) + 4 < columns:
        rule[-len(label) - 3 : -1] = f" {label} "
    return "".join(rule), numbers


class _Canvas:
    """Cells of two dots by four. Each holds a character and the styles of its ink and of its ground."""

    def __init__(self, columns: int, rows: int, x_axis: Axis, y_axis: Axis) -> None:
        self.columns, self._rows = columns, rows
        self._x_axis, self._y_axis = x_axis, y_axis
        self._characters = np.full((rows, columns), ord(" "))
        self._styles = [""]
        self._ink = np.zeros((rows, columns), int)
        self._ground = np.zeros((rows, columns), int)

    def draw(self, layer: Layer, pen: str) -> None:
        if isinstance(layer, ShadedBand):
            self._fill(layer, pen)
            return
        style = self._number(layer.style)
        x, y = self._x_axis.share(layer.x), 1 - self._y_axis.share(layer.y)
        shown = np.flatnonzero(~np.isnan(x + y))
        dots = np.stack([_dot(y[shown], 4 * self._rows), _dot(x[shown], 2 * self.columns)])
        if isinstance(layer, Line):
            dots = _connected(dots, np.diff(shown) == 1)
        cells = dots[0] // 4, dots[1] // 2
        if pen:
            self._characters[cells] = ord(pen)
        else:
            kept = (self._characters[cells] >> 8 == _BLANK_BRAILLE >> 8) & (self._ink[cells] == style)
            self._characters[cells] = np.where(kept, self._characters[cells], _BLANK_BRAILLE)
            np.bitwise_or.at(self._characters, cells, _DOTS[dots[0] % 4, dots[1] % 2])
        self._ink[cells] = style

    def _number(self, style: str) -> int:
        if style not in self._styles:
            self._styles.append(style)
        return self._styles.index(style)

    def _fill(self, band: ShadedBand, pen: str) -> None:
        halves = self._inside(band)
        upper, lower = halves[::2], halves[1::2]
        if pen == " " and (tint := Style.parse(band.style).bgcolor):
            self._ground[upper & lower] = self._number(band.style)
            self._characters[upper & ~lower], self._characters[lower & ~upper] = ord("▀"), ord("▄")
            self._ink[upper ^ lower] = self._number(tint.name)
        else:
            self._characters[upper | lower], self._ink[upper | lower] = ord(pen), self._number(band.style)

    def _inside(self, band: ShadedBand) -> Bools:
        """For each half of a cell, by row and column."""
        rows, columns = np.arange(2 * self._rows)[:, None], np.arange(self.columns)
        x, high = self._x_axis.share(band.x), self._y_axis.share(band.high)
        low = np.nan_to_num(self._y_axis.share(band.low))  # on a logarithmic axis, zero is below the bottom
        shown = ~np.isnan(x + high)
        if not shown.any():
            return np.zeros((rows.size, columns.size), bool)
        at = _dot(x[shown], 2 * self.columns) // 2
        top, bottom = (_dot(1 - np.interp(columns, at, y[shown]), 4 * self._rows) // 2 for y in (high, low))
        return (rows >= top) & (rows <= bottom) & (columns >= at[0]) & (columns <= at[-1])

    def lines(self) -> Iterator[Text]:
        for row in np.stack([self._characters, self._ink, self._ground], axis=-1).tolist():
            line = Text()
            for (ink, ground), cells in groupby(row, key=lambda cell: cell[1:]):
                style = f"{self._styles[ink]} {self._styles[ground]}".strip()
                line.append("".join(chr(cell[0]) for cell in cells), style)
            yield line


def _connected(dots: Ints, joined: Bools) -> Ints:
    """The dots [2, n], and all those on the straight way from each to the next where they are `joined`."""
    starts, ways = dots[:, :-1][:, joined], np.diff(dots)[:, joined]
    lengths = np.abs(ways).max(axis=0, initial=0)
    way = np.repeat(np.arange(lengths.size), lengths)
    steps = np.arange(way.size) - (np.cumsum(lengths) - lengths)[way]
    between = starts[:, way] + np.rint(ways[:, way] * steps / lengths[way]).astype(np.int64)
    return np.concatenate([dots, between], axis=1)
