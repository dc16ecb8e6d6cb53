"""All that a run has found, read once for the report, the figure files and `study.plot`."""

from functools import cached_property
from typing import TYPE_CHECKING

from edentui.terminal import wording
from engine.errors import InputError
from engine.record.answers import PlanAnswer
from engine.record.curves import Curve
from engine.record.events import Fitted
from engine.record.profiles import ProfileReport, stored_profiles
from engine.record.reports import ParameterReport, Summary
from engine.record.run import RunDirectory
from engine.record.state import RunState

if TYPE_CHECKING:
    import pandas as pd


class Findings:
    """As of the latest fit in `state`. It only reads."""

    def __init__(self, run: RunDirectory, state: RunState) -> None:
        self.run, self.state = run, state
        self.plan: PlanAnswer | None = None  # a run stores none, so whoever has one puts it here
        self._curves: dict[str | None, list[Curve]] = {}

    @property
    def fit(self) -> Fitted:
        if not self.state.fits:
            raise InputError(f"{self.run.path} has no result yet: its first fit is not done.")
        return self.state.fits[-1]

    @cached_property
    def summary(self) -> Summary:
        return self.run.summary(self.fit)

    @cached_property
    def profiles(self) -> dict[str, ProfileReport]:
        return stored_profiles(self.run, self.fit)

    def model_named(self, name: str | None) -> str:
        """With no name, the leading one."""
        if name is not None and name not in self.fit.beliefs:
            raise InputError(f"This run has no model '{name}'. It has {', '.join(self.fit.beliefs)}.")
        return name or self.fit.leading_model

    def members(self, model: str | None = None) -> "pd.DataFrame":
        import pandas as pd  # slow to import

        names, members = self.run.version_space(self.fit, model)
        return pd.DataFrame(members, columns=names).rename_axis("member")

    @property
    def targets(self) -> list[ParameterReport]:
        """The least determined first."""
        return [report for report in wording.worst_first(self.summary) if report["target"]]

    @property
    def chi2(self) -> tuple[float, int]:
        """At the best fit, and of how many readings. There are none for subjects, or in format 1."""
        curves = self.curves("measured")
        return sum(curve.chi2 for curve in curves), sum(curve.count for curve in curves)

    def labels_of(self, observable: str) -> tuple[str, str]:
        """Of time and of this observable, with their units as far as the stored curves tell them."""
        curves = [
            curve for kind in ("measured", "subject", "hidden", "prediction") for curve in self.curves(kind)
        ]
        own = (curve.value_label for curve in curves if curve.observable == observable)
        return curves[0].time_label if curves else "time", next(own, observable)

    def curves(self, kind: str, model: str | None = None) -> list[Curve]:
        """Of this model, or else the leading one."""
        if model not in self._curves:
            self._curves[model] = self.run.curves(self.fit, model)
        return [curve for curve in self._curves[model] if curve.kind == kind]
