"""The example notebook, in a real kernel."""

import base64
import io
import sys
from pathlib import Path

import nbformat
from jupyter_client.manager import AsyncKernelManager
from matplotlib.image import imread
from nbclient import NotebookClient

ROOT = Path(__file__).parents[2]


def test_the_example_notebook_runs_and_shows_tables_figures_and_progress(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    notebook = nbformat.read(ROOT / "examples" / "pathway.ipynb", as_version=4)
    notebook.cells.insert(0, nbformat.v4.new_code_cell("import edentui.api.progress as p; p._DELAY = 0"))
    kernel = AsyncKernelManager()
    kernel.kernel_spec.argv[0] = sys.executable  # whatever kernels this user has installed
    NotebookClient(notebook, km=kernel, timeout=200).execute(cwd=tmp_path, cleanup_kc=True)

    cells = [cell for cell in notebook.cells[1:] if cell.cell_type == "code"]
    shown = {cell.source.splitlines()[-1]: cell.outputs[-1].get("data", {}) for cell in cells}
    for line in ("campaign", "plan", "study", "profiles", "study.proposals()[0]"):
        assert "<table>" in shown[line]["text/html"] and "object at" not in shown[line]["text/plain"]
    assert "Km = 3.1" in shown["study"]["text/plain"]
    assert "Whether the model fits: Yes" in shown["study"]["text/plain"]

    plots = [data["image/png"] for line, data in shown.items() if ".plot(" in line]
    pixels = [imread(io.BytesIO(base64.b64decode(plot))) for plot in plots]
    assert len(pixels) == 5 and all(image.shape[1] > 600 and image.std() > 0.02 for image in pixels)

    errors = "".join(out.text for cell in cells for out in cell.outputs if out.get("name") == "stderr")
    assert "sampling" in errors and "% |" in errors and "Warning" not in errors
    assert list(tmp_path.glob("*/figures/fit.pdf"))
