"""Does an installed EDEN+ work away from its checkout?

`python -m benchmarks.installation ENVIRONMENT` tries one virtual environment that has it, as CI does.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from campaigns import catalogue

ROOT = Path(__file__).parents[1]
PYTHONS = ("3.11", "3.12", "3.13")
_NOBODY = 65534
_HEAD = """## Installation

Each installation is made read-only, which does not bind root. From a folder that holds a user's own
`engine.py`, it then lists the bundled campaigns, plays `pathway` on two workers, writes the report, and asks
for a proposal from Python. Times include installing.

| Python | From the wheel | From a git URL | Target |
|---|---|---|---|
"""
_SCRIPT = """
import edentui as eden
study = eden.load_campaign("pathway").start("asked", seed=1, workers=2, walks=200, version_space=200)
print(study.ask().experiment)
"""


def _run(*command, **options) -> str:
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} ended with {done.returncode}:\n{done.stderr}")
    return done.stdout


def exercise(environment: Path, user: int | None = None) -> None:
    """The main job, from a folder with a user's own engine.py, with empty caches and no compiler."""
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        (home / "engine.py").write_text("raise SystemExit('the user\\'s engine.py was imported')")
        if user is not None:
            os.chown(home, user, user)
        options = {"cwd": home, "env": {"HOME": name, "PATH": str(environment / "bin")}}
        options |= {} if user is None else {"user": user, "group": user, "extra_groups": []}

        listed = _run("eden", "list", **options)
        if missing := [campaign for campaign in catalogue.names() if campaign not in listed]:
            raise RuntimeError(f"bundled campaigns are missing: {missing}")
        small = ("--walks", "200", "--version-space", "200", "--workers", "2")
        result = json.loads(
            _run("eden", "run", "pathway", "--dir", "run", "--no-ui", "--json", *small, **options)
        )
        if not (result["experiments"] and result["scores"]["d_param"] < 0.1):
            raise RuntimeError(f"the campaign learned nothing: {result}")
        _run("eden", "report", "run", **options)
        _run("python", "-P", "-c", _SCRIPT, **options)


def _try(python: str, source: str, folder: Path) -> str:
    """Installs the newest libraries that fit, not the locked ones, as a user's installer would."""
    started = time.monotonic()
    try:
        _run("uv", "venv", "--python", python, folder)
        _run("uv", "pip", "install", "--link-mode=copy", "--compile-bytecode", "--python", folder, source)
        _run("chmod", "-R", "a+rX,a-w", folder)
        user = _unprivileged(folder)
        exercise(folder, user)
    except RuntimeError as error:
        print(error, file=sys.stderr)
        return "**fails**"
    finally:
        subprocess.run(["chmod", "-R", "u+w", folder], capture_output=True)
        shutil.rmtree(folder, ignore_errors=True)
    caveat = ", as root" if user is None and os.geteuid() == 0 else ""
    return f"works{caveat} ({time.monotonic() - started:.0f} s)"


def _unprivileged(environment: Path) -> int | None:
    """Nothing is read-only for root, so root tries as nobody, if nobody may run this Python."""
    interpreter = (environment / "bin" / "python").resolve()
    is_open = all(path.stat().st_mode & 0o001 for path in (interpreter, *interpreter.parents))
    return _NOBODY if os.geteuid() == 0 and is_open else None


def measure(quick: bool) -> str:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        scratch.chmod(0o755)
        _run("uv", "build", "--wheel", "--out-dir", scratch, ROOT)
        sources = [str(next(scratch.glob("*.whl"))), f"git+{ROOT.as_uri()}"]
        rows = [
            [python, *(_try(python, source, scratch / "env") for source in sources), "works"]
            for python in PYTHONS[: 1 if quick else None]
        ]
    return _HEAD + "".join(f"| {' | '.join(row)} |\n" for row in rows)


if __name__ == "__main__":
    exercise(Path(sys.argv[1]))
    print("The installed command and library work.")
