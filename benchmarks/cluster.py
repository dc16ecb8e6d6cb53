"""How a round divides into serial and parallel work, and what that means for 12 and 100 cores.

For another campaign or other settings: `python -m benchmarks.cluster CAMPAIGN [NAME=VALUE ...]`.
"""

import heapq
import sys
import tempfile
import time
from collections.abc import Collection
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from distributed import LocalCluster

from benchmarks.petab_data import published
from benchmarks.rounds import Map, Meter, Phase, Player
from campaigns.catalogue import locate
from engine.desk.begin import begin
from engine.desk.held import hold
from engine.fit.belief import Belief
from engine.fit.effort import Effort
from engine.fit.learner import learn
from engine.problem.campaign import load_campaign
from engine.record.changes import check_settings
from engine.record.events import SettingsChanged
from engine.record.settings import Settings
from engine.solve.runs import Accuracy
from engine.workers.cluster import ClusterPool
from engine.workers.executor import Executor, Work
from engine.workers.local import LocalPool
from engine.workers.pool import open_executor
from engine.workers.rota import bundle_size

CORES = (12, 100)
LINK_BYTES_PER_SECOND = 125e6  # 1 Gbit/s to the engine's host
_CHEAP = {"policy": "greedy", "version_space": 200}  # for the rounds that only lead up to the one measured
_LONG_SECONDS = 50  # counted
_HEAD = """## Clusters

One round of `{name}`, after {results} results, with {settings}. The real loop plays it on one core, and
each task is timed. The tasks are the same for any number of workers. The serial share is all that lies
outside them, the journal included. A shared object is sent once, however many tasks use it.

| Phase | CPU seconds | Serial share | Maps | Tasks | Longest task, ms | All messages | Shared objects |
|---|--:|--:|--:|--:|--:|--:|--:|
"""
_PROJECTION = """
**A projection, not a measurement:** the speed-up over one core, if each task goes to the first free worker.
The engine sends one message at a time, and pays the overhead measured here.
On one server that is {local.per_map:.2f} ms a map and {local.per_message:.2f} ms a task.
With Dask on loopback it is {dask.per_map:.0f} ms a map and {dask.per_message:.1f} ms a message: a bundle of
tasks, or a shared object for one worker.
Dask's messages also cross a 1 Gbit/s link. It is an upper bound: cores share memory, and tasks that
run in threads share Python's lock. The targets are 9× on 12 cores and 50× on 100 with Dask, for a round of a
minute or more.

| Phase | 12 cores, one server | 12 cores, Dask | 100 cores, one server | 100 cores, Dask |
|---|--:|--:|--:|--:|
"""


@dataclass(frozen=True)
class Overhead:
    """In milliseconds."""

    per_map: float
    per_message: float
    is_remote: bool = False


def _bundles(tasks: int, cores: int, overhead: Overhead) -> list[slice]:
    bundles, start = [], 0
    while start < tasks:
        size = bundle_size(tasks - start, cores) if overhead.is_remote else 1
        bundles.append(slice(start, start + size))
        start += size
    return bundles


def map_seconds(work: Map, cores: int, overhead: Overhead) -> float:
    """Messages leave the engine one after another, and a bundle starts once it and a worker are there."""
    per_byte = 1 / LINK_BYTES_PER_SECOND if overhead.is_remote else 0.0
    sent_at = work.packing + work.shared * per_byte
    ends = [0.0] * cores
    for number, bundle in enumerate(_bundles(len(work.seconds), cores, overhead)):
        messages = 1 + (work.new_objects if overhead.is_remote and number < cores else 0)
        sent_at += messages * overhead.per_message / 1e3 + sum(work.sent[bundle]) * per_byte
        heapq.heapreplace(ends, max(ends[0], sent_at) + sum(work.seconds[bundle]))
    return overhead.per_map / 1e3 + max(ends) + sum(work.received) * per_byte


def _overhead(pool: Executor, is_remote: bool) -> Overhead:
    def milliseconds(count: int) -> float:
        started = time.perf_counter()
        pool.map(abs, (), range(count))
        return 1e3 * (time.perf_counter() - started)

    few, many = (float(np.median([milliseconds(count) for _ in range(7)])) for count in (2, 100))
    messages = len(_bundles(100, 2, Overhead(0, 0, is_remote)))
    per_message = (many - few) / (messages - 2)
    return Overhead(max(few - 2 * per_message, 0.0), per_message, is_remote)


def _overheads() -> tuple[Overhead, Overhead]:
    with closing(LocalPool(2)) as pool:
        local = _overhead(pool, is_remote=False)
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster,
        closing(ClusterPool(2, cluster.scheduler_address)) as remote,
    ):
        return local, _overhead(remote, is_remote=True)


def _one_round(name: str, results: int, settings: dict) -> dict[str, Phase]:
    with tempfile.TemporaryDirectory() as scratch:
        player = Player(begin(Path(scratch), load_campaign(locate(name)), {"seed": 1, **_CHEAP}, True))
        player.play_until(lambda state: len(state.results) == results - 1)
        with hold(player.run) as held:
            held.record(SettingsChanged({key: getattr(Settings, key) for key in _CHEAP} | settings))
        player.play_until(lambda state: len(state.results) == results)  # so that nothing is left to compile
        return player.play_until(lambda state: len(state.results) > results)


def _long_fit(work: Work, seconds: float) -> float:
    """Bachmann's, from the published optimum. Gives the time that it took."""
    problem = published()["Bachmann"]
    start, began = (
        Belief.of_members(problem.posterior.names, problem.nominal[None], Accuracy()),
        time.monotonic(),
    )
    learn(problem.posterior, start, Settings(), (0,), work, Effort(most_seconds=seconds), noise={})
    return time.monotonic() - began


def _metered_long_fit() -> tuple[Phase, str]:
    with open_executor(2) as pool:
        _long_fit(Work(pool), 1)  # compiles, here and on the workers
        two = _long_fit(Work(pool), _LONG_SECONDS)
    meter = Meter()
    _long_fit(Work(meter), _LONG_SECONDS)
    meter.report(None)
    whole = _together(meter.phases.values())
    return whole, (
        "\nThe long fit is of the Bachmann model's 113 unknowns, from its published optimum, cut to "
        f"{_LONG_SECONDS} counted seconds of sampling. On two workers it took {two:.0f} s, measured: "
        f"{whole.seconds / two:.2f}× as fast as on one core (target 1.8×).\n"
    )


def _together(phases: Collection[Phase]) -> Phase:
    return Phase(sum(phase.serial for phase in phases), [each for phase in phases for each in phase.maps])


def _size(count: int) -> str:
    return f"{count / 1e6:.1f} MB" if count >= 1e6 else f"{count / 1e3:.0f} kB"


def _row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |\n"


def project(name: str, results: int, settings: dict, with_long_fit: bool = False) -> str:
    phases, (local, dask) = _one_round(name, results, settings), _overheads()
    phases["whole round"], measured = _together(phases.values()), ""
    if with_long_fit:
        phases["a long fit"], measured = _metered_long_fit()
    shares, speed_ups = "", ""
    for title, phase in phases.items():
        tasks = [seconds for each in phase.maps for seconds in each.seconds]
        shares += _row(
            title,
            f"{phase.seconds:.2f}",
            f"{phase.serial / phase.seconds:.0%}",
            len(phase.maps),
            len(tasks),
            f"{1e3 * max(tasks, default=0):.0f}",
            _size(sum(sum(each.sent) + sum(each.received) for each in phase.maps)),
            _size(sum(each.shared for each in phase.maps)),
        )
        projected = [
            phase.serial + sum(map_seconds(each, cores, overhead) for each in phase.maps)
            for cores in CORES
            for overhead in (local, dask)
        ]
        speed_ups += _row(title, *(f"{phase.seconds / seconds:.1f}×" for seconds in projected))
    given = ", ".join(f"{key}={value}" for key, value in settings.items()) or "the default settings"
    head = _HEAD.format(name=name, results=results, settings=given)
    return head + shares + measured + _PROJECTION.format(local=local, dask=dask) + speed_ups


def measure(quick: bool) -> str:
    return project("pathway", 2, {}) if quick else project("dream7", 5, {}, with_long_fit=True)


if __name__ == "__main__":
    print(project(sys.argv[1], 2, check_settings(dict(each.split("=", 1) for each in sys.argv[2:]))))
