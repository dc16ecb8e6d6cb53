import io
from pathlib import Path

import openpyxl
import pytest

from engine.problem.campaign import load_campaign
from engine.problem.results import read_result
from engine.record.options import Options

MODEL = """
model pathway
  convert: S -> M; enzyme * vmax * S / (Km + S)
  finish:  M -> P; k2 * M
  S = 10; M = 0; P = 0; enzyme = 1; vmax = 1; Km = 1; k2 = 1; T = 310
end
"""
CAMPAIGN = """
model = "model.ant"
budget = 1500
time_unit = "h"
parameters.vmax = { bounds = [0.01, 100] }
noise = { absolute = 0.05, relative = 0.1 }
observables.S = { unit = "µM" }
observables.OD600 = "P"
observables.GFP = "M"
perturbations.wild_type = {}
perturbations.inhibitor = { price = 150, scale = { enzyme = 0.2 } }

[assays]
pair = { price = 250, observe = ["S", "M"], times = [0.5, 1, 2, 4, 8, 16] }
product = { price = 100, observe = ["P"], times = { start = 0, stop = 12, step = 1 } }
plate = { price = 100, observe = ["OD600", "GFP"], times = { start = 0, stop = 2, step = 0.5 } }
end = { price = 100, observe = ["P"], times = [6] }
"""


@pytest.fixture(scope="session")
def lab_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    (folder / "model.ant").write_text(MODEL)
    (folder / "campaign.toml").write_text(CAMPAIGN)
    return folder


@pytest.fixture(scope="session")
def lab(lab_folder):
    return load_campaign(lab_folder / "campaign.toml").problem


@pytest.fixture(scope="session")
def hand_in(lab, lab_folder):
    """Reads a file, its bytes, a table in memory, or text with | between its lines."""

    def saved(source, name):
        if isinstance(source, str | bytes):
            (lab_folder / name).write_bytes(
                source if isinstance(source, bytes) else source.replace("|", "\n").encode()
            )
            return lab_folder / name
        return source

    def read(source, experiment="wild_type/pair", plate=None, settled=None, order=None, **options):
        options = Options(plate=saved(plate, "map.csv"), **options)
        return read_result(
            lab,
            lab.experiments[experiment],
            saved(source, "result.csv"),
            options,
            settled=settled,
            order=order,
        )

    return read


@pytest.fixture(scope="session")
def clean(hand_in):
    return hand_in(Path(__file__).parent / "lab-results" / "clean.csv")


@pytest.fixture(scope="session")
def xlsx():
    def save(rows, merge=(), formats=None, change=lambda sheet: None):
        book, content = openpyxl.Workbook(), io.BytesIO()
        for row in rows:
            book.active.append([None if cell == "" else cell for cell in row])
        for cells in merge:
            book.active.merge_cells(cells)
        for column, number_format in (formats or {}).items():
            for cell in book.active[column]:
                cell.number_format = number_format
        change(book.active)
        book.save(content)
        return content.getvalue()

    return save
