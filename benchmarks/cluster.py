"""How a round divides into serial and parallel work, and what that means for 12 and 100 cores."""

import heapq
import pickle
import time
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass, field, replace

import numpy as np
from distributed import LocalCluster

from benchmarks.play import play
from campaigns.catalogue import locate
from engine.design.advise import advise
from engine.design.situation import Situation
from engine.fit.learner import learn
from engine.fit.posterior import Posterior
from engine.fit.summary import summarise
from engine.problem.campaign import load_campaign
from engine.record.settings import Settings
from engine.workers.calls import pack_call
from engine.workers.cluster import ClusterPool
from engine.workers.executor import Work
from engine.workers.shared import Registry

CORES = (12, 100)
BYTES_PER_SECOND = 125e6  # a 1 Gbit/s link to the engine's host
_HEAD = """## Clusters

One round half way through `{name}`, at the default settings, divided as for 1, 12 and 100 workers and
timed task by task on one core. The serial share is the part of one worker's round that is outside all tasks.
Messages are those of the round with 12 workers. A shared object is sent once, however many tasks use it.

| Phase | CPU seconds | Serial share | Maps | Largest task | Largest answer | All messages | Shared objects |
|---|--:|--:|--:|--:|--:|--:|--:|
"""
_PROJECTION = """
**A projection, not a measurement:** the speed-up over one core, if each map lasts as long as its busiest
worker. That is an upper bound on one server, where threads share Python's lock. With Dask, each map also pays
the overhead measured on loopback ({latency:.0f} ms, and {per_task:.1f} ms a task), and its messages cross a
1 Gbit/s link. Each worker adds a search thread to the fit, so the fit gets wider, not shorter.

| Phase | 12 cores, one server | 12 cores, Dask | 100 cores, one server | 100 cores, Dask |
|---|--:|--:|--:|--:|
"""


@dataclass
class Phase:
    serial: float = 0.0
    maps: list[list[float]] = field(default_factory=list)  # the seconds of each task
    sent: list[int] = field(default_factory=list)
    received: list[int] = field(default_factory=list)
    shared: int = 0

    def seconds(self, cores: int) -> float:
        return self.serial + sum(_busiest(tasks, cores) for tasks in self.maps)

    def seconds_in_transit(self, latency: float, per_task: float) -> float:
        volume = sum(self.sent) + sum(self.received) + self.shared
        return latency * len(self.maps) + per_task * len(self.sent) + volume / BYTES_PER_SECOND


def _busiest(tasks: list[float], cores: int) -> float:
    ends = [0.0] * cores
    for seconds in tasks:
        heapq.heapreplace(ends, ends[0] + seconds)
    return max(ends)


class Meter:
    """An executor that runs tasks in turn, and books time and bytes to the phase last reported."""

    def __init__(self, workers: int) -> None:
        self.workers = workers
        self.phases: dict[str, Phase] = defaultdict(Phase)
        self._phase, self._clock = self.phases["fitting"], time.process_time()
        self._registry, self._sent = Registry(), set()

    def _lap(self) -> float:
        before, self._clock = self._clock, time.process_time()
        return self._clock - before

    def enter(self, name: str) -> None:
        self._phase.serial += self._lap()
        self._phase = self.phases[name]

    def map(self, function, shared, tasks, *, threads=False):
        phase, answers, seconds = self._phase, [], []
        phase.serial += self._lap()
        objects = self._registry.share(shared)
        phase.shared += sum(
            len(objects.packed(number, pickle.dumps)) for number in set(objects.numbers) - self._sent
        )
        self._sent.update(objects.numbers)
        for task in tasks:
            phase.sent.append(len(pack_call(function, task)))
            packing = self._lap()
            phase.serial += packing if self.workers > 1 else 0
            answers.append(function(*shared, task))
            seconds.append(self._lap())
            phase.received.append(len(pickle.dumps(answers[-1])))
        phase.maps.append(seconds)
        return answers


def _rounds(name: str) -> dict[int, dict[str, Phase]]:
    campaign = load_campaign(locate(name))
    problem, half = campaign.problem, campaign.problem.budget / 2
    so_far = play(
        replace(campaign, problem=replace(problem, budget=half)), Settings(policy="greedy", version_space=200)
    )
    posterior = Posterior(problem, so_far.posterior.data)
    before = learn(
        Posterior(problem, posterior.data[:-1]), None, Settings(version_space=200), (0,), Work(Meter(1))
    )

    def one_round(workers: int) -> dict[str, Phase]:
        meter, settings = Meter(workers), Settings(workers=workers)
        work = Work(meter, lambda progress: meter.enter(progress["phase"]))
        belief = learn(posterior, before, settings, (1,), work)
        meter.enter("summing up")
        summarise(posterior, belief)
        advise(posterior, belief, Situation(half, tuple(so_far.bought)), lambda: settings, (2,), work)
        meter.enter("searching")
        return meter.phases

    return {workers: one_round(workers) for workers in (1, *CORES)}


def _dask_overhead() -> tuple[float, float]:
    """Seconds a map, and seconds a task."""
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster,
        closing(ClusterPool(2, cluster.scheduler_address)) as pool,
    ):

        def seconds(count: int) -> float:
            started = time.perf_counter()
            pool.map(abs, (), range(count))
            return time.perf_counter() - started

        few, many = (np.median([seconds(count) for _ in range(7)]) for count in (2, 100))
    per_task = (many - few) / 98
    return max(few - 2 * per_task, 0.0), per_task


def _size(count: int) -> str:
    return f"{count / 1e6:.1f} MB" if count >= 1e6 else f"{count / 1e3:.0f} kB"


def _whole(phases: list[Phase]) -> Phase:
    whole = Phase()
    for phase in phases:
        for name, value in vars(phase).items():
            setattr(whole, name, getattr(whole, name) + value)
    return whole


def measure(quick: bool) -> str:
    name = "pathway" if quick else "dream7"
    rounds, (latency, per_task) = _rounds(name), _dask_overhead()
    for phases in rounds.values():
        phases["whole round"] = _whole(list(phases.values()))
    shares, speed_ups = "", ""
    for phase, alone in rounds[1].items():
        base, twelve = alone.seconds(1), rounds[12][phase]
        sizes = [max(twelve.sent, default=0), max(twelve.received, default=0)]
        sizes += [sum(twelve.sent) + sum(twelve.received), twelve.shared]
        cells = [phase, f"{base:.2f}", f"{alone.serial / base:.0%}", len(twelve.maps), *map(_size, sizes)]
        shares += f"| {' | '.join(map(str, cells))} |\n"
        seconds = [
            rounds[cores][phase].seconds(cores) + transit
            for cores in CORES
            for transit in (0, rounds[cores][phase].seconds_in_transit(latency, per_task))
        ]
        speed_ups += f"| {phase} | {' | '.join(f'{base / each:.1f}×' for each in seconds)} |\n"
    projection = _PROJECTION.format(latency=1e3 * latency, per_task=1e3 * per_task)
    return _HEAD.format(name=name) + shares + projection + speed_ups
