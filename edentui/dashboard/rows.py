"""A table with a cursor that formats only the rows in sight, so that its length costs nothing."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widgets import Static

from edentui.dashboard.panel import boxed
from edentui.terminal.text import safe

Item = TypeVar("Item")
Cell = str | Text | Callable[[int], Text]  # a string is never markup; a function draws to a width


@dataclass(frozen=True)
class Column:
    """Columns share what is over, or lacking, by `grow`. One is left out of a table narrower than its
    `needs`."""

    title: str
    width: int
    grow: int = 0
    right: bool = False
    needs: int = 0
    prose: bool = False  # too long, it loses its end; a name loses its middle, as ids differ at both ends


class Rows(ScrollView, Generic[Item], can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move(-1)", show=False),
        Binding("down,j", "move(1)", show=False),
        Binding("pageup", "turn(-1)", show=False),
        Binding("pagedown", "turn(1)", show=False),
        Binding("home,g", "jump(0)", show=False),
        Binding("end,G", "jump(1)", show=False),
        Binding("enter", "choose", show=False),
    ]
    COMPONENT_CLASSES: ClassVar[set[str]] = {"rows--cursor"}
    TITLE = ""
    COLUMNS: Sequence[Column] = ()

    @dataclass
    class Moved(Message):
        """The item under the cursor has changed."""

        rows: "Rows"

    class Chosen(Message):
        """Enter or a double click on the item under the cursor."""

    def __init__(self) -> None:
        super().__init__(classes="box" if self.TITLE else "")
        self.border_title = self.TITLE
        self.items: Sequence[Item] = ()
        self._cursor = 0
        self._empty = ""
        self._in_sight: list[Sequence[Cell]] = []
        self._rooms: dict[int, int] = {}

    def cells(self, item: Item) -> Sequence[Cell]:
        raise NotImplementedError

    def identity(self, item: Item) -> Hashable:
        raise NotImplementedError

    def detail(self, item: Item) -> Text:
        """What `Detailed` says of the item under the cursor."""
        raise NotImplementedError

    @property
    def current(self) -> Item | None:
        return self.items[self._cursor] if self.items else None

    def show(self, items: Sequence[Item], empty: str = "", keep_place: bool = True) -> None:
        """The cursor follows its item as the rows change, unless it is on the first row."""
        cursor = 0
        if self._cursor and keep_place:
            held = self.identity(self.items[self._cursor])
            cursor = next((n for n, item in enumerate(items) if self.identity(item) == held), 0)
        self.items, self._empty = items, empty
        self.virtual_size = Size(0, len(items) + 1)
        self.go_to(cursor, scroll=cursor != self._cursor or not keep_place)

    def go_to(self, row: int, scroll: bool = True) -> None:
        self._cursor = max(min(row, len(self.items) - 1), 0)
        if scroll:
            top = min(max(self.scroll_offset.y, self._cursor - self._page + 1), self._cursor)
            self.scroll_to(y=top, animate=False, immediate=True)
        self.refresh()
        self.post_message(self.Moved(self))

    @property
    def _page(self) -> int:
        return max(self.size.height - 1, 1)

    def action_move(self, rows: int) -> None:
        self.go_to(self._cursor + rows)

    def action_turn(self, pages: int) -> None:
        self.go_to(self._cursor + pages * self._page)

    def action_jump(self, share: int) -> None:
        self.go_to(share * len(self.items))

    def action_choose(self) -> None:
        if self.items:
            self.post_message(self.Chosen())

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset and 0 < offset.y <= len(self.items) - self.scroll_offset.y:
            self.go_to(self.scroll_offset.y + offset.y - 1)
            if event.chain == 2:
                self.action_choose()

    def render_lines(self, crop: Region) -> list[Strip]:
        top = self.scroll_offset.y
        self._in_sight = [self.cells(item) for item in self.items[top : top + self._page]]
        self._rooms = _share_out(self.COLUMNS, self._in_sight, self.scrollable_content_region.width)
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        width = self.scrollable_content_region.width
        if not self.items:
            line = Text(self._empty if y == 0 else "", "dim")
        elif y == 0:
            line = self._line([column.title for column in self.COLUMNS], width, "dim")
        elif y > len(self._in_sight):
            line = Text()
        else:
            line = self._line(self._in_sight[y - 1], width, "")
            if self.scroll_offset.y + y - 1 == self._cursor:
                line.stylize(self.get_component_rich_style("rows--cursor", partial=True))
        segments = Text.assemble(line).render(self.app.console)
        return Strip(segments).adjust_cell_length(width).apply_style(self.rich_style).simplify()

    def _line(self, cells: Sequence[Cell], width: int, style: str) -> Text:
        line = Text(style=style)
        for n, room in self._rooms.items():
            line.append(_fitted(cells[n], self.COLUMNS[n], room)).append(" ")
        line.truncate(width, pad=True)
        return line


def _share_out(columns: Sequence[Column], rows: Sequence[Sequence[Cell]], width: int) -> dict[int, int]:
    """The room for each column that is shown. Figures get all that they need, as half of one misleads."""
    rooms = {n: column.width for n, column in enumerate(columns) if column.needs <= width}
    for n in rooms:
        if columns[n].right:
            rooms[n] = max([rooms[n], *(len(cell) for row in rows if not callable(cell := row[n]))])
    spare = width - sum(rooms.values()) - len(rooms)
    shares = sum(columns[n].grow for n in rooms) or 1
    return {n: max(room + spare * columns[n].grow // shares, 1) for n, room in rooms.items()}


def _fitted(cell: Cell, column: Column, room: int) -> Text:
    text = safe(cell) if isinstance(cell, str) else cell(room) if callable(cell) else cell.copy()
    if len(text) > room > 2 and not column.prose:
        text = text[: room // 2] + "…" + text[len(text) - (room - 1) // 2 :]
    text.truncate(room, overflow="ellipsis")
    text.align("right" if column.right else "left", room)
    return text


class Detailed(Container):
    """A table, and under it the whole of what its cursor is on."""

    def __init__(self, rows: Rows) -> None:
        self._detail = Static()
        super().__init__(rows, boxed("", self._detail))

    def on_rows_moved(self, moved: Rows.Moved) -> None:
        item = moved.rows.current
        self._detail.update("" if item is None else moved.rows.detail(item), layout=True)
