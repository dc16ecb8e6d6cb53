"""Puts questions to a process of its own, so that the dashboard stays light and the engine undisturbed."""

import asyncio
import json
import os
import subprocess
import sys
from contextlib import suppress
from typing import Any

from engine.errors import InputError
from engine.record.run import RunDirectory
from engine.workers.cores import ONE_BLAS_THREAD


class Clerk:
    """It takes one question at a time. Leaving the `with` ends its process, and any work under way."""

    def __init__(self, run: RunDirectory) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "engine.questions.clerk", str(run.path.absolute())],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={**os.environ, **ONE_BLAS_THREAD},
            cwd="/",
        )

    def __enter__(self) -> "Clerk":
        return self

    def __exit__(self, *error: Any) -> None:
        self._process.kill()
        with suppress(BrokenPipeError):
            self._process.__exit__(*error)

    async def ask(self, **question: Any) -> Any:
        if not (line := await asyncio.to_thread(self._exchange, json.dumps(question).encode() + b"\n")):
            raise OSError("That could not be worked out. `eden plan` and `eden assess` say why.")
        reply = json.loads(line)
        if "refused" in reply:
            raise InputError(reply["refused"])
        return reply["answer"]

    def _exchange(self, line: bytes) -> bytes:
        assert self._process.stdin and self._process.stdout
        self._process.stdin.write(line)
        self._process.stdin.flush()
        return self._process.stdout.readline()
