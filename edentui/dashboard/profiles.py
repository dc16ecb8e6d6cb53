"""The table of unknowns, and the profile likelihood of the one under its cursor."""

from collections.abc import Mapping
from types import MappingProxyType

from rich.console import RenderableType
from rich.text import Text
from textual.containers import Container

from edentui.dashboard.look import is_ascii
from edentui.dashboard.panel import Panel, boxed
from edentui.dashboard.parameters import FindingsPanel, ParameterRows
from edentui.dashboard.rows import Rows
from edentui.dashboard.view import View
from edentui.terminal import wording
from edentui.terminal.plot import Line, Plot
from edentui.terminal.text import safe
from engine.record.profiles import LEVEL_95, PROFILES, ProfileReport, rise, stored_profiles

_HIGHEST = 3.0  # of the rise that is drawn


class ProfilePanel(Panel):
    """It takes room only once `eden profile` has stored some for the latest fit."""

    _profiles: Mapping[str, ProfileReport] = MappingProxyType({})
    _unknown = ""

    def watches(self, view: View) -> object:
        try:
            return view.fit, (view.run.path / PROFILES).stat().st_mtime_ns
        except OSError:
            return None

    def redraw(self, view: View) -> None:
        try:
            self._profiles = stored_profiles(view.run, view.fit) if view.fit else {}
        except OSError:
            self._profiles = {}
        self.display = bool(self._profiles)
        self.show(self._unknown)

    def show(self, unknown: str) -> None:
        self._unknown, profile = unknown, self._profiles.get(unknown)
        interval = f": 95% from {' to '.join(wording.profile_ends(profile))}" if profile else ""
        self.border_title = safe(f"Profile likelihood of {unknown}{interval}")
        self.refresh()

    def draw(self, view: View, width: int) -> RenderableType:
        if not (profile := self._profiles.get(self._unknown)):
            return Text("None is computed. `eden profile` adds it.", "dim")
        values, heights = profile["values"], [min(each, _HIGHEST) for each in rise(profile)]
        level = Line([values[0], values[-1]], [LEVEL_95] * 2, "95% level", "dim")
        layers = [level, Line(values, heights, "rise of -log likelihood", "cyan")]
        return Plot(layers, log_x=profile["log"], height=self.size.height, ascii=is_ascii(self.app))


class ParametersPage(Container):
    def __init__(self) -> None:
        self._profile = ProfilePanel(classes="box")
        super().__init__(ParameterRows(), self._profile, boxed("Findings", FindingsPanel()))

    def on_rows_moved(self, moved: Rows.Moved) -> None:
        self._profile.show(moved.rows.current["name"] if moved.rows.current else "")
