"""Answers the dashboard, which loads no solver: `python -P -m engine.questions.clerk RUN`.

Each line on stdin is a question in JSON, and gets one line on stdout. It ends when stdin does.
"""

import json
import os
import sys
from collections.abc import Mapping
from typing import Any

from engine.errors import InputError, SolveError
from engine.questions.assess import gains_of_each
from engine.questions.plan import plan
from engine.questions.sources import DuringTheRun
from engine.record.run import RunDirectory
from engine.workers.executor import InProcess, Work

_NICENESS = 10  # the engine comes first


def main(path: str) -> None:
    os.nice(_NICENESS)
    with os.fdopen(os.dup(1), "w") as answers:
        os.dup2(2, 1)  # whatever libraries print must not pass for an answer
        source = DuringTheRun(RunDirectory(path))
        for line in sys.stdin:
            try:
                reply = {"answer": _answer(source, json.loads(line))}
            except (InputError, SolveError, OSError) as error:
                reply = {"refused": str(error)}
            print(json.dumps(reply), file=answers, flush=True)


def _answer(source: DuringTheRun, question: Mapping[str, Any]) -> Any:
    work = Work(InProcess())
    if "gains_of" in question:
        return gains_of_each(source.standing(work), question["gains_of"], work)
    return plan(source.standing(work), question["budget"], question["goals"], work)


if __name__ == "__main__":
    main(*sys.argv[1:])
