"""A command on a pseudo-terminal of its own, as it would be over SSH."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import sys
import termios
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

EDEN = (sys.executable, "-m", "edentui")


class TerminalSession:
    """`prefix` runs the command: by default it makes this its controlling terminal."""

    def __init__(
        self,
        command: Sequence[str | Path],
        size: tuple[int, int] = (80, 24),
        env: Mapping[str, str] | None = None,
        prefix: Sequence[str] = ("setsid", "--ctty"),
    ) -> None:
        self.master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", size[1], size[0], 0, 0))
        inherited = {k: v for k, v in os.environ.items() if k not in ("NO_COLOR", "COLUMNS", "LINES")}
        environment = {**inherited, "TERM": "xterm-256color", **(env or {})}
        self.output = b""
        self._is_open = True
        self.process = subprocess.Popen(
            [*prefix, *command], stdin=slave, stdout=slave, stderr=slave, env=environment
        )
        os.close(slave)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        self.hang_up()

    def hang_up(self) -> None:
        if self._is_open:
            self._is_open = False
            os.close(self.master)

    def type(self, keys: bytes) -> None:
        os.write(self.master, keys)

    def read(self, seconds: float, until: bytes | None = None) -> bytes:
        """What comes within the time, or until the given bytes have come or the command has ended."""
        start, deadline = len(self.output), time.monotonic() + seconds
        while until is None or until not in self.output[start:]:
            if not select.select([self.master], [], [], max(deadline - time.monotonic(), 0))[0]:
                break
            try:
                self.output += os.read(self.master, 2**16)
            except OSError:
                break
        return self.output[start:]

    def expect(self, text: str, keys: bytes = b"", seconds: float = 60) -> float:
        """Types the keys, and gives the seconds until the text is sent to the screen."""
        started = time.perf_counter()
        self.type(keys)
        if text.encode() not in self.read(seconds, text.encode()):
            raise TimeoutError(f"{text!r} did not appear. The last output was {self.output[-2000:]!r}")
        return time.perf_counter() - started

    def cpu_seconds(self) -> float:
        threads = Path(f"/proc/{self.process.pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9
