"""eden markov: answers questions about one Markov chain."""

from __future__ import annotations

import json
import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edentui.cli.options import parse_assignments, parse_times
from engine.errors import InputError

if TYPE_CHECKING:
    from edentui.api.markov import MarkovChain
    from engine.markov.chain import Start


@click.command()
@click.argument("source", metavar="CHAIN")
@click.option("--start", metavar="STATE", help="Where it starts; or A=0.7,B=0.3. Default: the first state.")
@click.option("--hit", metavar="STATE", multiple=True, help="Expected time to this state. Repeat for a set.")
@click.option("--times", metavar="0:10:0.5", help="State probabilities at these times; or a list 0,1,5.")
@click.option("--gillespie", "jumps", metavar="JUMPS", type=float, help="Simulate one run of so many jumps.")
@click.option("--ensemble", metavar="N", type=int, help="Simulate so many individuals through --times.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="For the simulations.")
@click.option("--set", "settings", metavar="NAME=VALUE", multiple=True, help="A parameter's value.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON. An infinite time is 1e999.")
@click.option("--plot/--no-plot", default=None, help="Default: plot on a terminal.")
@click.option("--ascii", is_flag=True, help="Plot in ASCII.")
def markov(
    source: str,
    start: str | None,
    hit: tuple[str, ...],
    times: str | None,
    jumps: float | None,
    ensemble: int | None,
    seed: int,
    settings: tuple[str, ...],
    as_json: bool,
    plot: bool | None,
    ascii: bool,
) -> None:
    """Analyse a Markov chain.

    CHAIN is a table with the columns from, to and rate (or probability), or a campaign on such a table.
    """
    from edentui.terminal import markov_view
    from edentui.terminal.text import plain

    grid = None if times is None else parse_times(times)
    if ensemble is not None and grid is None:
        raise InputError("--ensemble needs --times.")
    chain, own_start = _open(source, parse_assignments(settings))
    origin = _start(chain, start) if start is not None else own_start or chain.states[0]
    answer = _answer(chain, origin, hit, grid, jumps, ensemble, seed)
    for note in [*chain.notes, *markov_view.remarks(answer, assumed_start=start is None and not own_start)]:
        click.echo(plain(note), err=True)
    if as_json:
        click.echo(_json(answer))
        return
    markov_view.print_tables(chain, answer)
    if sys.stdout.isatty() if plot is None else plot:
        markov_view.print_plot(chain, answer, seed, ascii)


def _open(source: str, values: dict[str, float]) -> tuple[MarkovChain, Start | None]:
    """A campaign brings its start state, its known rates, and the truth of its simulated lab."""
    from campaigns import catalogue
    from edentui.api.markov import MarkovChain, load_chain
    from engine.markov.chain import read_chain

    if not (source.lower().endswith(".toml") or (source in catalogue.names() and not Path(source).is_file())):
        return load_chain(source, values), None

    from engine.files import read_bytes
    from engine.problem.campaign import load_campaign
    from engine.problem.document import check_keys, parse_toml

    campaign = load_campaign(catalogue.locate(source))
    spec = check_keys(parse_toml(read_bytes(campaign.path)))
    if spec.models:
        raise InputError(f"{source} has rival models. Give one chain's own file.")
    if spec.model is None or spec.start_state is None:
        raise InputError(f"The model of {source} is not a Markov chain.")
    chain = read_chain(campaign.references[spec.model])
    given = {**spec.known, **(campaign.simulated.truth if campaign.simulated else {})}
    own = {name: value for name, value in given.items() if name in chain.parameters}
    start = spec.start_state
    return MarkovChain(chain, own | values), start if len(start) > 1 else next(iter(start))


def _start(chain: MarkovChain, text: str) -> Start:
    return text if "=" not in text or text in chain.states else parse_assignments([text], "--start")


def _answer(
    chain: MarkovChain,
    start: Start,
    hit: tuple[str, ...],
    times: list[float] | None,
    jumps: Any,
    individuals: int | None,
    seed: int,
) -> dict[str, Any]:
    answer: dict[str, Any] = {"start": start, "stationary": chain.stationary(start)}
    absorption = chain.absorption(start)
    if list(absorption) != ["|".join(chain.states)]:
        answer["absorption"] = absorption
    if hit:
        answer |= {"hit": list(hit), "hitting_time": chain.hitting_time(hit, start)}
        answer["hitting_probability"] = chain.hitting_probability(hit, start)
        if answer["hitting_time"] == math.inf:
            size = chain.hitting_time(hit, start, log10=True)
            answer |= {"hitting_time_log10": size} if size < math.inf else {}
    if times is not None:
        answer |= {"times": times, "probabilities": chain.probabilities(times, start)}
        if individuals is not None:
            answer |= {
                "individuals": individuals,
                "ensemble": chain.ensemble(times, start, individuals, seed),
            }
    if jumps is not None:
        answer |= vars(chain.gillespie(jumps, start, seed))
    return answer


def _json(answer: dict[str, Any]) -> str:
    """JSON has no word for infinity, but 1e999 is valid, and Python and JavaScript read it as that."""
    texts = {
        key: "1e999"
        if value == math.inf
        else json.dumps(value, allow_nan=False, default=lambda a: a.tolist())
        for key, value in answer.items()
    }
    return "{" + ", ".join(f'"{key}": {text}' for key, text in texts.items()) + "}"
