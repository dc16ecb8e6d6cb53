"""The terminal dashboard: it watches a run and steers it, and the run does not depend on it."""

import gc
import shlex
import sys
from functools import partial
from pathlib import Path

from edentui.dashboard.app import Dashboard
from edentui.terminal.text import plain
from engine.link.client import Follower, send
from engine.record.run import ENDINGS, RunDirectory


def open_dashboard(run_dir: str | Path, ascii: bool = False) -> None:
    """Returns when the user detaches. A terminal that does not take UTF-8 gets ASCII unasked."""
    run = RunDirectory(run_dir)
    follower = Follower(run)
    ascii = ascii or not sys.stderr.encoding.lower().startswith("utf")
    app = Dashboard(run, follower.poll, partial(send, run), ascii)
    gc.freeze()  # or a collection that walks all that was imported would hold up a key now and then
    try:
        app.run()
    finally:
        follower.close()
    if app.return_code:
        raise SystemExit(app.return_code)
    if app.view.status not in ENDINGS:
        status, path = app.view.status.replace("_", " "), plain(shlex.quote(str(run.path)))
        print(f"Detached. The run is {status}. To come back: eden attach {path}", file=sys.stderr)
