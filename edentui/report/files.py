"""Figures for a paper: each as SVG and PDF, with its numbers as CSV."""

import json
from pathlib import Path

from edentui.report.figures import KINDS, charts_of
from edentui.report.figures.drawing import figure_of, saved
from edentui.report.findings import Findings
from edentui.report.methods import methods
from engine.errors import InputError
from engine.tables.write import csv_bytes

CAPTIONS = "figures.json"  # by figure; it also tells which files in the folder are ours
METHODS = "methods.txt"
_SUFFIXES = ("svg", "pdf", "csv")


def write_figures(found: Findings, folder: Path) -> list[Path]:
    """They replace the figures that were written there before. No other file is touched."""
    found.fit  # noqa: B018 (it refuses a run that has none)
    charts = [page for kind in KINDS for chart in charts_of(found, kind) for page in chart.pages()]
    captions = {chart.name: " ".join([chart.caption, *chart.notes]) for chart in charts}
    wanted = [*_files(folder, list(captions)), folder / METHODS, folder / CAPTIONS]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        earlier = _earlier(folder)
        if in_the_way := [path for path in wanted if path.exists() and path not in earlier]:
            raise InputError(f"{in_the_way[0]} is not one of EDEN+'s figures. Choose another folder.")
        for path in earlier:
            path.unlink(missing_ok=True)
        # The list comes first, so that a write which is cut short can be repeated.
        (folder / CAPTIONS).write_text(json.dumps({"eden_figures": captions}, indent=2) + "\n")
        (folder / METHODS).write_text(methods(found) + "\n", "utf-8")
        for chart in charts:
            figure = figure_of(chart)
            for suffix in _SUFFIXES:
                content = csv_bytes(chart.table()) if suffix == "csv" else saved(figure, suffix, dpi=300)
                (folder / f"{chart.name}.{suffix}").write_bytes(content)
    except OSError as error:
        raise InputError(f"Cannot write the figures to {folder}: {error.strerror}.") from None
    return wanted


def _files(folder: Path, names: list[str]) -> list[Path]:
    return [folder / f"{name}.{suffix}" for name in names for suffix in _SUFFIXES]


def _earlier(folder: Path) -> list[Path]:
    try:
        names = list(json.loads((folder / CAPTIONS).read_bytes())["eden_figures"])
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return []
    return [path for path in _files(folder, names) if path.parent == folder] + [
        folder / METHODS,
        folder / CAPTIONS,
    ]
