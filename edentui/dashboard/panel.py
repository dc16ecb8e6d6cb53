"""Widgets that follow the run, and redraw only when what they show has changed."""

from rich.console import RenderableType
from textual.containers import VerticalScroll
from textual.widget import Widget

from edentui.dashboard.view import View


class Live(Widget):
    view: View | None = None
    _seen: object = None

    def watches(self, view: View) -> object:
        """All that the widget shows of the view, in a form that can be compared."""
        return view.revision

    def redraw(self, view: View) -> None:
        raise NotImplementedError

    def follow(self, view: View) -> None:
        watched, first = self.watches(view), self.view is None
        self.view = view
        if first or watched != self._seen:
            self._seen = watched
            self.redraw(view)


class Panel(Live):
    def draw(self, view: View, width: int) -> RenderableType:
        raise NotImplementedError

    def redraw(self, view: View) -> None:
        self.refresh(layout=self.styles.height is not None and self.styles.height.is_auto)

    def render(self) -> RenderableType:
        return self.draw(self.view, self.size.width) if self.view else ""


def boxed(title: str, content: Widget) -> VerticalScroll:
    """A frame around text that may outgrow it."""
    box = VerticalScroll(content, classes="box")
    box.border_title = title
    return box
