import math
import shutil
from contextlib import ExitStack
from itertools import count

import pytest

from benchmarks.processes import write_pathway
from engine.desk.begin import begin
from engine.desk.handlers import handle
from engine.desk.held import hold
from engine.link.protocol import Submit
from engine.problem.campaign import load_campaign
from engine.problem.menu import find_experiment
from engine.record import events as ev
from engine.record.reports import Band
from engine.record.run import RunDirectory

ADDITIONS = """strain = { price = 10, setup_price = 300, set = { k2 = 1 } }
[assays]
blot = { price = 20, observe = ["P"], times = [1, 2], repeat = 2 }
draws = { price = 5, observe = ["P"], times = [1, 2, 3], choose_times = 2 }"""


class Office:
    """A held real-lab run whose fits and searches are made up, so that only the desk is at work."""

    def __init__(self, held, campaign_file):
        self.held, self.state, self.path, self.campaign_file = held, held.state, held.run.path, campaign_file
        self._numbers, self._files = count(1), count()

    def ask(self, request):
        return handle(self.held, request)

    def fit(self):
        band = Band(mean=1, low=1, high=1)
        parts = ("estimate", "interval90", "predictions", "prediction_interval90", "misfits", "notes")
        summary = self.held.run.store_json({part: {"k": [math.nan, math.inf]} for part in parts})
        self.held.record(ev.Fitted(len(self.state.fits), summary, {}, {}, band, None, None, 0, 0.0))

    def propose(self, *experiments):
        if self.state.fit_due:
            self.fit()
        evidence, offers = self.held.evidence, []
        for index, name in enumerate(experiments):
            price = evidence.price(self.state, find_experiment(evidence.problem, name), experiments[:index])
            offers.append(ev.Offer(id=f"p{next(self._numbers)}", experiment=name, price=price))
        self.held.record(ev.Proposed(offers, None, 0.0))

    def submit(self, experiment, text="time,P\n1,0.5\n2,0.9\n", **options):
        file = self.path.with_name(f"{self.path.name}-{next(self._files)}.csv")
        file.write_text(text)
        return self.ask(Submit(experiment, str(file), **options))

    def values(self):
        data = self.held.evidence.data(self.state)
        return {each.name: each.measured[0].values.tolist() for each in data}


@pytest.fixture(scope="session")
def open_office(tmp_path_factory):
    folder, numbers = tmp_path_factory.mktemp("offices"), count()
    file = write_pathway(folder / "campaign", budget=1000, real_lab=True)
    file.write_text(file.read_text().replace("[assays]", ADDITIONS))
    template = begin(folder / "template", load_campaign(file), {"batch": 3}, simulated=False)

    def open_(stack):
        path = shutil.copytree(template.path, folder / f"run{next(numbers)}")
        return Office(stack.enter_context(hold(RunDirectory(path))), file)

    return open_


@pytest.fixture
def office(open_office):
    with ExitStack() as stack:
        yield open_office(stack)
