"""A campaign before it is run: its menu, the questions that it can answer, and the start of a study."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from campaigns.catalogue import locate
from edentui.api import overviews
from edentui.api.answers import Readable
from edentui.api.progress import progress_bar
from edentui.api.questions import Questions
from edentui.api.study import Study
from edentui.terminal.answers import Part
from engine.desk.begin import begin, check_start
from engine.link import protocol as asks
from engine.problem import campaign as campaign_file
from engine.questions.sources import BeforeTheRun
from engine.record.changes import check_settings
from engine.workers.executor import Work
from engine.workers.pool import open_executor, usable_cores


def load_campaign(name_or_path: str | Path) -> "Campaign":
    """A campaign file, or a bundled campaign by name."""
    return Campaign(campaign_file.load_campaign(locate(name_or_path)))


class Campaign(Questions, Readable):
    def __init__(self, loaded: campaign_file.Campaign) -> None:
        self._loaded = loaded
        self.title, self.budget = loaded.problem.title, loaded.problem.budget
        self.experiments = {key: each.price for key, each in loaded.problem.experiments.items()}
        self.models = list(loaded.problems)
        self._source = BeforeTheRun(loaded)

    def start(self, directory: str | Path, *, scheduler: str | None = None, **settings: Any) -> Study:
        """Starts a run there, or reopens the one that is there. The settings are those of `eden run`."""
        given = check_settings({name: value for name, value in settings.items() if value is not None})
        check_start(self._loaded)
        study = Study(begin(Path(directory).absolute(), self._loaded, given, simulated=False), scheduler)
        if not study._state().ended:
            study._send(asks.Continue(given))
        return study

    def _parts(self) -> list[Part]:
        return overviews.of_campaign(self)

    @contextmanager
    def _work(self) -> Iterator[Work]:
        with open_executor(usable_cores()) as executor, progress_bar() as bar:
            yield Work(executor, bar)
