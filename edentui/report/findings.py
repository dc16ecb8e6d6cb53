"""All that a run has found, read once for the report, the figure files and `study.plot`."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from engine.errors import InputError
from engine.record.curves import Curve
from engine.record.events import Fitted
from engine.record.profiles import ProfileReport, stored_profiles
from engine.record.reports import Summary
from engine.record.run import RunDirectory
from engine.record.state import RunState

if TYPE_CHECKING:
    import pandas as pd


class Findings:
    """As of the latest fit in `state`. It only reads."""

    def __init__(self, run: RunDirectory, state: RunState) -> None:
        self.run, self.state = run, state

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

    @cached_property
    def members(self) -> "pd.DataFrame":
        import pandas as pd  # slow to import

        names, members = self.run.version_space(self.fit)
        return pd.DataFrame(members, columns=names).rename_axis("member")

    def curves(self, kind: str) -> list[Curve]:
        return [curve for curve in self._curves if curve.kind == kind]

    @cached_property
    def _curves(self) -> Sequence[Curve]:
        return self.run.curves(self.fit)
