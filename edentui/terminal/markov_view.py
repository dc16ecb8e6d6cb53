"""The answers of `eden markov`, as tables and a plot."""

import heapq
import math
from collections.abc import Mapping, Sequence
from typing import Any

import click
import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table

from edentui.api.markov import MarkovChain
from edentui.terminal.plot import COLOURS, Layer, Line, Plot, Points
from edentui.terminal.text import counted, number, safe

Answer = Mapping[str, Any]

SHOWN_STATES, SHOWN_TIMES, DIGITS = 30, 41, 6
PLOT_STATES = 300  # a larger chain is plotted only at the times that were asked for
PLOT_INDIVIDUALS, PLOT_JUMPS, PLOT_DOTS = 1000, 3e7, 21


def remarks(answer: Answer, assumed_start: bool) -> list[str]:
    notes = [f"Starting in '{answer['start']}'. Choose another state with --start."] if assumed_start else []
    if "hitting_time_log10" in answer:
        notes.append("The hitting time is finite, but too large for a floating-point number.")
    if answer.get("absorbed"):
        notes.append(
            f"The simulation was absorbed after {counted(answer['jumps'], 'jump')}, and stays there."
        )
    return notes


def print_tables(chain: MarkovChain, answer: Answer) -> None:
    console = Console(highlight=False)
    columns = {key: answer[key] for key in ("stationary", "occupancy") if key in answer}
    _print_by_state(console, f"Long-run share of time, from {_start(answer)}", "state", columns)
    if "absorption" in answer:
        _print_by_state(console, "Absorption", "ends in", {"probability": answer["absorption"]})
    if "hit" in answer:
        console.print(safe(_hitting(answer, "time" if chain.continuous else "number of steps")), end="\n\n")
    titles = {
        "probabilities": "Probabilities",
        "ensemble": f"Shares of {answer.get('individuals')} individuals",
    }
    for key, title in titles.items():
        if key in answer:
            _print_over_time(console, title, answer["times"], answer[key])


def print_plot(chain: MarkovChain, answer: Answer, seed: int, ascii: bool) -> None:
    start, small = answer["start"], len(chain.states) <= PLOT_STATES
    if not small and "times" not in answer:
        return
    times, curves = np.array(answer.get("times", [])), answer.get("probabilities", {})
    if small:
        times = np.linspace(0, times.max(initial=0) or chain.settling_time(start), 10 * PLOT_DOTS - 9)
        times = times if chain.continuous else np.unique(times.round())
        curves = chain.probabilities(times, start)
    dots = answer["times"] if "ensemble" in answer else times[:: math.ceil(len(times) / PLOT_DOTS)]
    individuals = answer.get("individuals", min(PLOT_INDIVIDUALS, int(PLOT_JUMPS / chain.jumps_until(times))))
    shares = answer.get("ensemble") or (
        chain.ensemble(dots, start, individuals, seed) if individuals >= 20 else {}
    )
    shown, order = list(zip(_leading(curves, len(COLOURS)), COLOURS, strict=False)), np.argsort(times)
    layers: list[Layer] = [Line(times[order], curves[state][order], state, colour) for state, colour in shown]
    layers += [Points(dots, shares[state], style=colour) for state, colour in shown if shares]
    title = "Forward equation (lines)"
    title += (
        f" and {individuals:,} simulated individuals (dots)" if shares else "; too many jumps to simulate"
    )
    Console().print(Plot(layers, title, "time" if chain.continuous else "step", height=20, ascii=ascii))


def _start(answer: Answer) -> str:
    start = answer["start"]
    return (
        start if isinstance(start, str) else ", ".join(f"{state}={share:g}" for state, share in start.items())
    )


def _hitting(answer: Answer, unit: str) -> str:
    question = f"Expected {unit} from {_start(answer)} to {' or '.join(answer['hit'])}"
    if "hitting_time_log10" in answer:
        return f"{question}: 10^{answer['hitting_time_log10']:.4f}"
    if answer["hitting_time"] == math.inf:
        return f"{question}: infinite (it gets there with probability {answer['hitting_probability']:.6g})"
    return f"{question}: {number(answer['hitting_time'], DIGITS)}"


def _leading(values: Mapping[str, Any], count: int) -> list[str]:
    """The states with the greatest values, in the chain's own order."""
    chosen = set(heapq.nlargest(count, values, key=lambda state: np.max(values[state])))
    return [state for state in values if state in chosen]


def _print_by_state(console: Console, title: str, heading: str, columns: Mapping[str, Answer]) -> None:
    first = next(iter(columns.values()))
    rows = [
        [
            state if len(state) <= 40 else f"{state[:37]}...",
            *(number(c[state], DIGITS) for c in columns.values()),
        ]
        for state in _leading(first, SHOWN_STATES)
    ]
    _print_table(console, title, [heading, *columns], rows, len(first) > len(rows))


def _print_over_time(console: Console, title: str, times: Sequence[float], curves: Answer) -> None:
    states = _leading(curves, max(console.width // 12 - 1, 1))
    picked = np.unique(np.linspace(0, len(times) - 1, SHOWN_TIMES).round().astype(int))
    rows = [[number(times[k], DIGITS), *(number(curves[state][k], 4) for state in states)] for k in picked]
    _print_table(console, title, ["time", *states], rows, len(curves) > len(states) or len(times) > len(rows))


def _print_table(console: Console, title: str, headings: list[str], rows: list[list[str]], cut: bool) -> None:
    table = Table(box=box.SIMPLE_HEAD if console.is_terminal else None, show_edge=False, pad_edge=False)
    for index, heading in enumerate(headings):
        table.add_column(safe(heading), justify="right" if index else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(safe, row))
    console.print(safe(title, "bold"), table, "", sep="\n")
    if cut:
        click.echo("That table is cut, and keeps the most probable states. --json has it all.", err=True)
