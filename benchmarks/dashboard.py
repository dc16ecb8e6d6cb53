"""How quickly the dashboard answers, and how little it costs, on a real terminal."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.processes import kill_engine
from benchmarks.staged_run import StagedRun
from benchmarks.terminal_session import EDEN, TerminalSession
from engine.record.run import RunDirectory

_METHOD = (
    "`eden attach` on a pseudo-terminal, on a made-up run of 500 rounds with 40,000 experiments. Keys are "
    "timed until their answer is sent, while two other processes keep the cores busy. The cost to a campaign "
    "is the dashboard's share of the CPU time that it and DREAM7's two workers use: what it takes from them "
    "where no core is spare."
)
_SIZES = ((80, 24), (200, 50))
_ESCAPE = b"\x1b[27u"  # as one sequence: a lone escape byte has to be waited on, in case more follow
# Each key, and a text that is on the screen only after it.
_TOUR = [
    (b"2", "Tree search"),
    (b"3", "Findings"),
    (b"4", "Observables"),
    (b"j", "overexpressed"),
    (b"k", "first"),
    (b"5", "Expected"),
    (b"j", "order p499"),
    (b"k", "order p500"),
    (b"6", "Fitted round"),
    (b"1", "against the truth"),
    (b"h", "looks ahead"),
    (_ESCAPE, "detach"),
    (b"?", "The engine"),
    (_ESCAPE, "detach"),
    (b"a", "runner-up"),
    (b"o", "any words"),
]
_TYPING = [(b"7", "of 40,000"), (b"9", "of 40,000"), (b" b", "of 40,000"), (b"3", "of 40,000")]

Row = tuple[str, str, str]


def measure(quick: bool) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        staged = StagedRun(Path(scratch, "long"), menu=40_000)
        staged.play(500)
        staged.propose()
        rows = [row for size in _SIZES for row in _on_a_long_run(staged.run, size, quick)]
        rows += _on_a_campaign(Path(scratch, "live"), 8 if quick else 20)
    return "\n".join(
        [
            "## The dashboard",
            "",
            _METHOD,
            "",
            "| What | Measured | Target |",
            "|---|---|---|",
            *(f"| {' | '.join(row)} |" for row in rows),
        ]
    )


def _on_a_long_run(run: RunDirectory, size: tuple[int, int], quick: bool) -> Iterator[Row]:
    at = "at {}×{}".format(*size)
    first_frames = []
    for _ in range(1 if quick else 3):
        started = time.perf_counter()
        with TerminalSession([*EDEN, "attach", run.path], size) as session:
            session.expect("against the truth")
            first_frames.append(time.perf_counter() - started)
    yield f"First frame {at}", f"{statistics.median(first_frames):.2f} s", "under 1 s"

    with TerminalSession([*EDEN, "attach", run.path], size) as session:
        session.expect("detach")
        _settle(session, 1)
        seconds, before = 3 if quick else 8, session.cpu_seconds()
        sent = len(session.read(seconds))
        share = (session.cpu_seconds() - before) / seconds
        yield f"Idle {at}", f"{share:.1%} of a core, {sent} bytes in {seconds} s", "under 2%, next to none"
        with _busy_cores():
            waits = [_answer(session, key, text) for key, text in _TOUR]
            _settle(session, 1.5)
            waits += [_answer(session, key, text) for key, text in _TYPING]
    figures = f"median {1000 * statistics.median(waits):.0f} ms, slowest {1000 * max(waits):.0f} ms"
    yield f"{len(waits)} keys {at}", figures, "within 100 ms"


def _answer(session: TerminalSession, key: bytes, text: str) -> float:
    _settle(session, 0.3)
    return session.expect(text, key)


def _settle(session: TerminalSession, seconds: float) -> None:
    while session.read(seconds):
        pass


@contextmanager
def _busy_cores() -> Iterator[None]:
    spinners = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(2)]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def _on_a_campaign(path: Path, seconds: float) -> Iterator[Row]:
    start = [*EDEN, "run", "dream7", "--detach", "--dir", str(path), "--seed", "1", "--workers", "2"]
    subprocess.run(start, check=True, capture_output=True)
    run = RunDirectory(path)
    try:
        with TerminalSession([*EDEN, "attach", path], _SIZES[-1]) as session:
            session.expect("against the truth", seconds=300)
            engine = run.engine()
            assert engine and engine.pid
            own, theirs = session.cpu_seconds(), _cpu_seconds_with_children(engine.pid)
            sent = len(session.read(seconds))
            own, theirs = session.cpu_seconds() - own, _cpu_seconds_with_children(engine.pid) - theirs
    finally:
        kill_engine(path)
    yield "Cost to a DREAM7 campaign at 200×50", f"{own / (own + theirs):.1%}", "under 5%"
    yield "Sent while it runs", f"{sent / seconds / 1000:.1f} kB/s", ""


def _cpu_seconds_with_children(pid: int) -> float:
    """The engine leads a session of its own, which holds its workers."""
    ticks = 0
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            fields = stat.read_text().rpartition(")")[2].split()
        except OSError:
            continue
        if int(fields[3]) == pid:
            ticks += int(fields[11]) + int(fields[12])
    return ticks / os.sysconf("SC_CLK_TCK")
