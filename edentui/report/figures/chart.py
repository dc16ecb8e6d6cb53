"""What every figure is made of: a caption, and panels that each draw some numbers."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from matplotlib.axes import Axes

from engine.tables.write import Row

# By column: a value for each row, or one for all of them.
Numbers = Mapping[str, Any]


@dataclass(frozen=True)
class Subplot:
    title: str
    draw: Callable[[Axes], None]
    numbers: Callable[[], Iterable[Numbers]]
    names: Sequence[str] = ()  # by which `study.plot` picks it
    alarm: bool = False  # it shows a misfit or a slip, so it is never left out
    note: str = ""  # for the caption


@dataclass(frozen=True)
class PanelSize:
    """In inches. The margins are around each panel's axes, within its cell."""

    columns: int = 3
    width: float = 3.3
    height: float = 2.7
    left: float = 1.0
    below: float = 0.55
    rows: int = 4  # on a page

    @property
    def places(self) -> int:
        return self.columns * self.rows


WIDE = PanelSize(columns=1, width=9.9, height=2.8)


@dataclass(frozen=True)
class Chart:
    """`name` is that of its files."""

    name: str
    caption: str
    panels: Sequence[Subplot]
    layout: PanelSize = field(default_factory=PanelSize)

    @property
    def description(self) -> str:
        """For those who cannot see it."""
        panels = [", ".join(dict.fromkeys(filter(None, panel.names))) for panel in self.panels]
        return ": ".join(filter(None, [self.name, "; ".join(filter(None, panels))]))

    @property
    def notes(self) -> list[str]:
        return [panel.note for panel in self.panels if panel.note]

    def spread_out(self) -> "Chart":
        """One or two panels get the room that three would have."""
        if self.layout.columns != 3 or len(self.panels) > 2:
            return self
        old = self.layout
        return replace(
            self, layout=replace(old, columns=2, width=4.95, height=1.2 * old.height, below=1.15 * old.below)
        )

    def pages(self) -> list["Chart"]:
        """Cut into charts that each fit on a page."""
        size = self.layout.places
        parts = [self.panels[start : start + size] for start in range(0, len(self.panels), size)]
        if len(parts) == 1:
            return [self]
        digits = len(str(len(parts)))
        return [
            replace(self, name=f"{self.name}-{page:0{digits}}", panels=part)
            for page, part in enumerate(parts, start=1)
        ]

    def at_most(self, count: int) -> "Chart":
        """The alarms are kept, and then an equal number for each first name, such as a data set."""
        seen, ranks = Counter[tuple[str, ...]](), []
        for place, panel in enumerate(self.panels):
            seen[group := tuple(panel.names[:1])] += 1
            ranks.append((not panel.alarm, seen[group], place))
        kept = sorted(place for *_, place in sorted(ranks)[:count])
        return replace(self, panels=[self.panels[place] for place in kept])

    def table(self) -> list[Row]:
        """The headings, and a row for each thing that is drawn."""
        parts = [
            ({"panel": re.sub(r"\s*\n", "; ", panel.title)} if len(self.panels) > 1 else {}) | dict(numbers)
            for panel in self.panels
            for numbers in panel.numbers()
        ]
        headings = list(dict.fromkeys(heading for part in parts for heading in part))
        rows: list[Row] = [list(headings)]
        for part in parts:
            count = next((len(values) for values in part.values() if not _is_single(values)), 1)
            columns = [part.get(heading, "") for heading in headings]
            full = [[values] * count if _is_single(values) else values for values in columns]
            rows += [[_cell(value) for value in row] for row in zip(*full, strict=True)]
        return rows


def _is_single(values: Any) -> bool:
    return isinstance(values, str) or not hasattr(values, "__len__")


def _cell(value: Any) -> str | float:
    return value if isinstance(value, str) else "" if value is None or value != value else float(value)
