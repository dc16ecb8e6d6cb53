"""How long the preview of a full plate takes, as the user waits for it. It is a part of `tables`."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import edentui
from engine.tables.write import Row, csv_bytes, workbook_bytes

MODEL = """
model growth
  N' = r * N * (1 - N); G' = 900 * N - G; R' = 400 * N - R
  N = 0.02; G = 0; R = 0; r = 0.6
end
"""
CAMPAIGN = """
model = "model.ant"
budget = 100
time_unit = "h"
parameters.r = { bounds = [0.1, 2] }
noise = { absolute = 0.01, relative = 0.05 }
perturbations.wild_type = {}
assays.plate = { price = 10, observe = ["N", "G", "R"], times = { start = 0, stop = 25, step = 1 } }
"""
WELLS = [f"{row}{column}" for row in "ABCDEFGHIJKLMNOP" for column in range(1, 25)]
TARGET_SECONDS = 3


def exports(cycles: int) -> dict[str, bytes]:
    rng, seconds = np.random.default_rng(1), 300.0 * np.arange(cycles)
    growth = 1 / (1 + 49 * np.exp(-0.6 * seconds / 3600)) * (np.arange(len(WELLS)) > 1)[:, None]
    across: list[Row] = []
    down: list[Row] = []
    for name, scale, digits in (("N", 1, 3), ("G", 900, 0), ("R", 400, 0)):
        values = (scale * (0.08 + growth * rng.normal(1, 0.05, growth.shape))).round(digits)
        clock = [f"{int(t) // 3600}:{int(t) // 60 % 60:02}:00" for t in seconds]
        across += [[name], [], ["Time", f"T° {name}", *WELLS]]
        across += [*([t, 30.0, *cycle] for t, cycle in zip(clock, values.T.tolist(), strict=True)), []]
        down += [[name], ["Time [s]", *seconds.tolist()], ["Temp. [°C]", *[30.0] * cycles]]
        down += [*([well, *line] for well, line in zip(WELLS, values.tolist(), strict=True)), []]
    return {
        "CSV, wells across": csv_bytes(across),
        "CSV, wells down": csv_bytes(down),
        "xlsx, wells down": workbook_bytes({"Plate": down}),
    }


def measure(quick: bool) -> str:
    cycles, repeats = (30, 1) if quick else (300, 3)
    lines = [
        f"`eden submit --preview` of 384 wells, {cycles} cycles and three channels: the whole command, with "
        f"no engine up, its plots and the members' band. The least of {repeats}.",
        "",
        "| Export | Seconds | Target |",
        "|---|---|---|",
    ]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "model.ant").write_text(MODEL)
        (folder / "campaign.toml").write_text(CAMPAIGN)
        (folder / "map.csv").write_text("wells,perturbation\nA1-A2,blank\nA3-A24 B1-P24,wild_type\n")
        with edentui.load_campaign(folder / "campaign.toml").start(folder / "run", workers=1) as study:
            study.ask()
        for kind, content in exports(cycles).items():
            (folder / "export").write_bytes(content)
            seconds = min(_preview(folder, 3 * cycles * (len(WELLS) - 2)) for _ in range(repeats))
            lines.append(f"| {kind} | {seconds:.2f} | under {TARGET_SECONDS} |")
    return "\n".join(lines) + "\n"


def _preview(folder: Path, readings: int) -> float:
    words = ["submit", "run", "wild_type/plate", "export", "--plate", "map.csv", "--preview"]
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-m", "edentui", *words], cwd=folder, capture_output=True, text=True, check=True
    )
    seconds = time.perf_counter() - start
    assert f"{readings:,} readings" in done.stderr and "5-95%" in done.stderr
    return seconds
