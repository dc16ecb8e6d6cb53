"""Rounds played by the real loop in this process, with the time and the bytes of every task booked."""

import pickle
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from engine.desk.held import hold
from engine.loop.loop import Loop
from engine.loop.rounds import Rounds
from engine.record.reports import Progress
from engine.record.run import RunDirectory
from engine.record.state import RunState
from engine.workers.calls import pack_call
from engine.workers.shared import Registry

BOOKKEEPING = "bookkeeping"  # the phase from the end of a fit or search to the next one's first report


@dataclass
class Map:
    seconds: list[float] = field(default_factory=list)  # of each task
    sent: list[int] = field(default_factory=list)
    received: list[int] = field(default_factory=list)
    new_objects: int = 0  # shared objects that no earlier map had
    shared: int = 0  # their bytes
    packing: float = 0.0  # seconds for which the engine pickles and unpickles


@dataclass
class Phase:
    serial: float = 0.0
    maps: list[Map] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        return self.serial + sum(sum(each.seconds) for each in self.maps)


class Meter:
    """An executor that runs tasks in turn, and books CPU time and bytes to the phase last reported."""

    workers = 1

    def __init__(self) -> None:
        self.phases: dict[str, Phase] = defaultdict(Phase)
        self._phase, self._clock = self.phases[BOOKKEEPING], time.process_time()
        self._registry, self._sent = Registry(), set[int]()

    def _lap(self) -> float:
        before, self._clock = self._clock, time.process_time()
        return self._clock - before

    def report(self, progress: Progress | None) -> None:
        self._phase.serial += self._lap()
        self._phase = self.phases[progress["phase"] if progress else BOOKKEEPING]

    def map(self, function, shared, tasks, *, threads=False):
        booked, answers = Map(), []
        self._phase.serial += self._lap()
        self._phase.maps.append(booked)
        objects = self._registry.share(shared)
        sizes = [len(objects.packed(number, pickle.dumps)) for number in set(objects.numbers) - self._sent]
        booked.new_objects, booked.shared = len(sizes), sum(sizes)
        self._sent.update(objects.numbers)
        for task in tasks:
            booked.sent.append(len(pack_call(function, task)))
            booked.packing += self._lap()
            answers.append(function(*shared, task))
            booked.seconds.append(self._lap())
            booked.received.append(len(pickle.dumps(answers[-1])))
            booked.packing += self._lap()
        return answers

    def pause(self) -> None: ...

    def resume(self) -> None: ...


class _MeteredRounds(Rounds):
    meter: Meter

    def _executor(self, *_):
        return self.meter


class Player:
    """Plays a simulated run a stretch at a time. What it has loaded and compiled stays, as in an engine."""

    def __init__(self, run: RunDirectory) -> None:
        self.run, self._rounds, self._evidence = run, _MeteredRounds(), None

    def play_until(self, condition: Callable[[RunState], bool]) -> dict[str, Phase]:
        with hold(self.run, self._evidence) as held:
            meter = self._rounds.meter = Meter()
            Loop(held, self._rounds, meter.report).run(lambda state: state.ended or condition(state))
            meter.report(None)
            self._evidence = held.evidence
        return dict(meter.phases)
