"""Runs the benchmarks named, or all, and replaces their sections of docs/figures.md."""

import argparse
import importlib
import os
import platform
import re
from pathlib import Path

from engine.workers.cores import ONE_BLAS_THREAD, usable_cores

NAMES = (
    "campaigns", "scores", "designs", "efficiencies", "wide_priors", "constraints", "tuning_times",
    "exact_designs", "nonlinear_designs", "rivals", "rival_rounds",
    "scaling", "features", "solves", "single_solves", "likelihoods", "fits", "large_fits",
    "posteriors", "convergence", "sampling", "populations", "population_speed",
    "profiles", "real_noise", "sbml_suite", "petab_suite",
    "markov", "tables", "commands", "dashboard", "faults", "storage", "cluster", "installation",
    "promises", "questions",
)  # fmt: skip
PAGE = Path(__file__).parents[1] / "docs" / "figures.md"
HEAD = """# Figures

`uv run --group bench python -m benchmarks` measures all of this and writes this page. With names, it runs
only those. `--quick` runs short forms and only prints them. Peers run beside us on the same cores.
"""


def processor() -> str:
    described = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", described.read_text()) if described.exists() else None
    return f"{usable_cores()} cores of {named[1] if named else platform.processor()}"


def write_section(name: str, text: str) -> None:
    parts = re.split(r"\n<!-- (\w+) -->\n", PAGE.read_text()) if PAGE.exists() else [""]
    sections = dict(zip(parts[1::2], parts[2::2], strict=True))
    sections[name] = f"{text.strip()}\n\n*`python -m benchmarks {name}`, on {processor()}.*\n"
    missing = ", ".join(f"`{key}`" for key in NAMES if key not in sections)
    head = HEAD + (f"\nNot yet measured on this version: {missing}.\n" if missing else "")
    PAGE.write_text(head + "".join(f"\n<!-- {key} -->\n{sections[key]}" for key in NAMES if key in sections))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
    parser.add_argument("--quick", action="store_true")
    options = parser.parse_args()
    if unknown := set(options.names) - set(NAMES):
        parser.error(f"no such benchmark: {', '.join(sorted(unknown))}")
    os.environ.update(ONE_BLAS_THREAD)
    for name in options.names or NAMES:
        text = importlib.import_module(f"benchmarks.{name}").measure(options.quick)
        print(text, flush=True)
        if not options.quick:
            write_section(name, text)


if __name__ == "__main__":
    main()
