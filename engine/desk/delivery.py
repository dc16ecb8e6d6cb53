"""One result file as it arrives: read, looked at and kept."""

import re
import tempfile
from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from engine.desk.held import HeldRun
from engine.desk.settings import as_done
from engine.errors import InputError
from engine.files import placed, read_bytes
from engine.link.protocol import Reply, Submit
from engine.problem.binding import to_data_set
from engine.problem.menu import find_experiment
from engine.problem.observation import DataSet
from engine.problem.problem import Experiment, Problem
from engine.problem.readings import Readings
from engine.problem.results import read_result
from engine.problem.results.overlap import check_new
from engine.problem.results.units import check_same_units, how_to_state
from engine.problem.rivals.agreement import check_same_readings
from engine.record import events as ev
from engine.record.curves import Curve
from engine.record.ids import base_id
from engine.record.look import save_look
from engine.record.models import LIVE
from engine.record.options import Options
from engine.record.run import digest
from engine.record.state import RunState


@dataclass(frozen=True)
class Delivery:
    """`files` has the result's file and then any plate map, as they were read. `settled` has the options
    to remember, by the file's shape."""

    experiment: Experiment
    readings: Readings
    data: DataSet
    files: dict[Path, bytes]
    request: Submit
    notes: list[str]
    settled: dict[str, Any]

    @property
    def about(self) -> dict[str, Any]:
        """What the journal keeps of how it was read."""
        return {"caveats": self.readings.caveats(), "settled": self.settled, "units": self.data.units}

    def reply(self, outcome: str, *warnings: str) -> Reply:
        return Reply(f"{self.readings.describe()} {outcome}", [*self.notes, *warnings])

    def check(self, held: HeldRun, replacing: str = "", beside: Sequence[DataSet] = ()) -> None:
        """Against what the run holds, and what comes `beside` it."""
        others = [data for data in held.evidence.data(held.state) if data.name != replacing]
        check_same_units(self.data, others, self.request.file)
        if not self.request.new:
            check_new(self.data, [*others, *beside], self.request.file)
        settled = {*held.evidence.problem.units, "time", *(name for data in others for name in data.units)}
        if doubtful := self.data.units.keys() - settled:
            self._check_sizes(held, doubtful)

    def _check_sizes(self, held: HeldRun, observables: Set[str]) -> None:
        """The file names a unit for these, and only their size can tell whether it is the model's."""
        from engine.desk.expectation import is_of_another_size

        curves = [curve for curve in _compared(held, self)[0] if curve.observable in observables]
        for name in sorted({curve.observable for curve in curves}):
            if is_of_another_size([curve for curve in curves if curve.observable == name]):
                raise InputError(
                    f"{self.request.file}: it has {name} in {self.data.units[name]}, and those readings are "
                    f"orders of magnitude from what the model gives. {how_to_state(name)}"
                )

    def look(self, held: HeldRun) -> list[str]:
        return look(held, [self], self.request.look) if self.request.look and self.request.preview else []

    def keep(self, held: HeldRun) -> tuple[str, int, str]:
        """Stores readings and files. Gives where the first are, their count, and the result's copy."""
        originals = []
        for file, content in self.files.items():
            name = re.sub(r"[^\w.-]", "_", file.name)[-50:]
            originals.append(f"originals/{digest(content)[:12]}-{name}")
            held.run.folder.write(originals[-1], content)
        return held.run.store_arrays(self.readings.to_arrays()), len(self.readings), originals[0]


def read(held: HeldRun, experiment_id: str, request: Submit, order: str | None) -> Delivery:
    """From private copies, so that the files that are kept are the very ones that were read."""
    problem, options = held.evidence.problem, _options(request)
    experiment = held.evidence.experiment(held.state, experiment_id)
    files = {}
    for file in map(Path, filter(None, (request.file, options.plate))):
        with placed(str(file)):
            files[file] = read_bytes(file)
    earlier = _settled(held.state)
    approvals = (event for event in held.state.events if isinstance(event, ev.Approved))
    on_sheet = next((event.experiment for event in approvals if event.proposal == order), None)
    with tempfile.TemporaryDirectory() as scratch:
        copies = {file: Path(scratch, f"{number}.copy") for number, file in enumerate(files)}
        for file, copy in copies.items():
            copy.write_bytes(files[file])
        private = replace(
            options, plate=options.plate and copies[Path(options.plate)], plate_name=options.plate
        )
        source = copies[Path(request.file)]
        readings = read_result(
            problem,
            experiment,
            source,
            private,
            name=request.file,
            order=order,
            ordered_as=on_sheet,
            settled=earlier,
            is_new=request.new,
        )
    shape = readings.account["shape"]
    before = Options(**earlier.get(shape, {}))
    lasting = replace(options.after(before), time_unit=options.time_unit or before.time_unit).lasting()
    experiment, readings, notes = as_done(problem, experiment, readings, request.settings)
    # What the fit would refuse must not be recorded.
    data = to_data_set(problem, experiment, readings, experiment.id)
    if held.evidence.campaign.rivalry:
        models = held.evidence.campaign.problems.items()
        check_same_readings({name: [_as_read_by(name, each, experiment, readings)] for name, each in models})
    return Delivery(experiment, readings, data, files, request, notes, {shape: lasting} if lasting else {})


def _as_read_by(model: str, problem: Problem, experiment: Experiment, readings: Readings) -> DataSet:
    with placed(f"The model {model!r} cannot take this result"):
        own = find_experiment(problem, base_id(experiment.id), experiment.settings)
        return to_data_set(problem, own, readings, experiment.id)


def _options(request: Submit) -> Options:
    try:
        return Options(**request.options)
    except TypeError:
        raise InputError("The engine did not understand the options.") from None


def _settled(state: RunState) -> dict[str, Any]:
    """The last word on each shape. What was said of a result that was then retracted is forgotten."""
    standing = {result.name for result in state.results}
    said = (event for event in state.events if isinstance(event, ev.Received | ev.Corrected))
    return {shape: each for event in said if event.name in standing for shape, each in event.settled.items()}


def look(held: HeldRun, deliveries: Sequence[Delivery], path: str) -> list[str]:
    """Saves the readings and what the members expected of them. Gives the warnings."""
    compared = [_compared(held, delivery) for delivery in deliveries]
    curves = [curve for drawn, _ in compared for curve in drawn]
    save_look(Path(path), curves, [delivery.readings.to_arrays() for delivery in deliveries])
    return [warning for _, warnings in compared for warning in warnings]


def _compared(held: HeldRun, delivery: Delivery) -> tuple[list[Curve], list[str]]:
    """With the leading model, or with another live one to which it is no surprise."""
    from engine.desk.expectation import compare

    evidence, found = held.evidence, []
    leader = evidence.model_named(held.state, None)
    odds = held.state.fits[-1].probabilities if held.state.fits else {}
    for model in (leader, *(n for n in evidence.campaign.problems if n != leader and odds.get(n, 0) >= LIVE)):
        problem, data = evidence.campaign.problems[model], delivery.data
        if problem is not evidence.problem:
            data = _as_read_by(model, problem, delivery.experiment, delivery.readings)
        found.append(compare(problem, evidence.belief(held.state, model), data))
    return next(((curves, []) for curves, surprises in found if not surprises), found[0])
