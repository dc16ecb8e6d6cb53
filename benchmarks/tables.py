"""How long it takes to read a large lab result."""

import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks import plates
from campaigns.catalogue import locate
from engine.problem.binding import to_data_set
from engine.problem.campaign import load_campaign
from engine.problem.results import read_result
from engine.tables.cells import as_text
from engine.tables.write import Row, csv_bytes, workbook_bytes


def _files(readings: int) -> dict[str, bytes]:
    times, first, second = np.random.default_rng(1).uniform(0, 16, (3, readings // 2)).round(3).tolist()
    wide: list[Row] = [["time", "S", "M"], *map(list, zip(times, first, second, strict=True))]
    long: list[Row] = [["time", "observable", "value"]]
    long += [[row[0], name, row[k]] for row in wide[1:] for k, name in ((1, "S"), (2, "M"))]
    german = "\r\n".join(";".join(as_text(cell).replace(".", ",") for cell in row) for row in wide)
    return {
        "CSV, wide": csv_bytes(wide),
        "CSV, long": csv_bytes(long),
        "CSV, wide, with decimal commas": german.encode(),
        "xlsx, wide": workbook_bytes({"Result": wide}),
        "xlsx, long": workbook_bytes({"Result": long}),
    }


def measure(quick: bool) -> str:
    problem = load_campaign(locate("pathway")).problem
    experiment, readings = problem.experiments["wild_type/pair:S+M"], 10_000 if quick else 100_000
    lines = [
        "## Reading a lab result",
        "",
        f"From a file of {readings:,} readings to a checked data set, in one run each. Of the 5 s that "
        "`eden submit` may take for 100,000 readings, reading has 2 s.",
        "",
        "| File | Seconds | Target |",
        "|---|---|---|",
    ]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "result"
        for kind, content in _files(readings).items():
            path.write_bytes(content)
            start = time.perf_counter()
            data = to_data_set(problem, experiment, read_result(problem, experiment, path), "result")
            seconds = time.perf_counter() - start
            assert sum(len(measured.values) for measured in data.measured) == readings
            lines.append(f"| {kind} | {seconds:.2f} | under {2 * readings / 100_000:g} |")
    return "\n".join([*lines, "", plates.measure(quick)])
