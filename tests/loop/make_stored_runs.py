"""Makes the stored runs of the current format: `python -m tests.loop.make_stored_runs`.

Every later release must open them. Once a format is released, its runs are never made again.
"""

import shutil
import tempfile
from pathlib import Path

import edentui
from benchmarks.processes import QUICK, eden, options, write_pathway
from engine.record.run import FORMAT

READINGS = {"time": [0.5, 1, 2, 4], "S": [9.12, 8.25, 6.4, 3.41], "M": [0.81, 1.45, 2.33, 2.9]}


def main():
    stored = Path(__file__).with_name("stored") / f"format-{FORMAT}"
    shutil.rmtree(stored, ignore_errors=True)
    with tempfile.TemporaryDirectory() as scratch:
        simulated = write_pathway(Path(scratch, "simulated"), budget=350)
        eden("run", simulated, "--dir", stored / "finished", "--no-ui", *options())
        real = edentui.load_campaign(write_pathway(Path(scratch, "real"), budget=1500, real_lab=True))
        with real.start(stored / "awaiting_data", **QUICK) as study:
            study.tell("wild_type/pair:S+M", READINGS, cost=260, note="From the pilot study")
            study.fail(study.ask(), refund=True, reason="Contaminated")
            study.ask()


if __name__ == "__main__":
    main()
