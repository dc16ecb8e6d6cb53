"""Properties of the campaign file, and its limits."""

import contextlib
import copy
import math
import resource
import subprocess
import sys
import tomllib
from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from campaigns.catalogue import locate
from engine.decimals import time_grid
from engine.errors import InputError
from engine.problem.assembly import assemble
from engine.problem.document import check_keys
from engine.problem.source import open_source
from engine.record.money import total

DECIMALS = st.decimals(0, 1000, places=2)
NAMES = ("pathway", "signalling", "promoter", "pharmacokinetics", "drug_chain")
DOCUMENTS = {name: tomllib.loads(locate(name).read_text()) for name in NAMES}
KEYS = """choose only together reveal repeat replicates choose_times price_per_time noise count summary steps
    set scale at per median floor log10_sd preequilibrate setup_price start_state assay targets""".split()  # noqa: SIM905
WORDS = [
    "",
    "*",
    "[",
    "time",
    "P",
    "A",
    "k2",
    "gel",
    "wt",
    "low",
    "auc",
    "result",
    "1/0",
    "a+b",
    "(",
    "\0",
    "é",
]
VALUES = st.recursive(
    st.sampled_from([*WORDS, 0, 1, 2, -1, 10**9, 10**400, 1e-320, 1e308, math.nan, math.inf, True]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS + WORDS), inner, max_size=2)
    ),
    max_leaves=4,
)


@given(DECIMALS, st.decimals(Decimal("0.01"), 10, places=2), st.integers(0, 200), st.booleans())
def test_a_decimal_grid_has_both_ends_and_no_drift(start, step, count, ragged):
    exact = [start + index * step for index in range(count + 1)]
    exact += [exact[-1] + step / 2] * ragged
    grid = time_grid(float(start), float(exact[-1]), float(step))
    assert grid == [float(time) for time in exact]


@given(st.lists(DECIMALS))
def test_prices_add_as_they_are_written(prices):
    assert total(map(float, prices)) == float(sum(map(Fraction, prices)))


def containers(node):
    if isinstance(node, dict | list):
        yield node
        for child in node.values() if isinstance(node, dict) else node:
            yield from containers(child)


@settings(max_examples=600)
@given(st.sampled_from(NAMES), st.data())
def test_any_one_edit_gives_a_sound_menu_or_a_refusal(name, data):
    document, path = copy.deepcopy(DOCUMENTS[name]), locate(name)
    tables = list(containers(document))
    table = tables[data.draw(st.integers(0, len(tables) - 1))]
    places = [*table, *table, *KEYS] if isinstance(table, dict) else range(len(table))
    table[data.draw(st.sampled_from(places))] = data.draw(VALUES)
    with contextlib.suppress(InputError):
        spec = check_keys(document)
        source = open_source(spec, path.with_name(DOCUMENTS[name]["model"]))
        problem, _, _ = assemble(spec, source, path.with_name, name)
        assert problem.targets
        assert all(each.lower < each.upper and (each.lower > 0 or not each.log) for each in problem.unknowns)
        for experiment in problem.experiments.values():
            assert 0 <= experiment.price < math.inf
            assert all(len(series.times) and series.times.min() >= 0 for series in experiment.series)


MANY = [f"o{index}" for index in range(600)]
OBSERVABLES = "".join(f"observables.{name} = {{ formula = 'P' }}\n" for name in MANY)
PERTURBATIONS = "".join(f"perturbations.{name} = {{ price = 0 }}\n" for name in MANY)
HEAD = "model = 'model.ant'\nbudget = 1\nparameters.k2.bounds = [1, 2]\nnoise.absolute = 1\n"
PAST_LIMITS = {
    "choose": f"{OBSERVABLES}assays.x = {{ price = 1, times = [1], observe = {MANY}, choose = 300 }}",
    "curves": f"{OBSERVABLES}assays.x = {{ price = 1, times = [1], observe = {MANY}, choose = 598 }}",
    "combine": f"{PERTURBATIONS}combine = {[MANY] * 4}",
    "grid": "assays.x = { price = 1, observe = ['P'], times = { stop = 1e300, step = 1e-300 } }",
    "grids": "".join(
        f"assays.{name} = {{ price = 1, observe = ['P'], times = {{ stop = 9e5, step = 1 }} }}\n"
        for name in MANY
    ),
    "replicates": "assays.x = { price = 1, observe = ['P'], times = [1], replicates = 1000000000 }",
    "steps": "perturbations.x = { price = 1, steps = [{ at = { stop = 1e5, step = 1 }, add = { S = 1 } }] }",
    "nesting": "title = " + "[" * 100_000 + "]" * 100_000,
}
LOAD_EACH = """
import sys
from engine.decimals import time_grid
from engine.errors import InputError
from engine.problem.campaign import load_campaign
for path in sys.argv[1:]:
    try:
        print(len(load_campaign(path).problem.experiments))
    except InputError as error:
        print(error)
"""


def cap():
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
    resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits on a process")
def test_past_a_limit_comes_a_refusal_within_a_cap_on_time_and_memory(write, tmp_path):
    from benchmarks.networks import write_network

    write("")
    paths = [tmp_path / f"{name}.toml" for name in PAST_LIMITS]
    for path, text in zip(paths, PAST_LIMITS.values(), strict=True):
        path.write_text(HEAD + text)
    with (tmp_path / "huge.toml").open("wb") as file:
        file.truncate(2**32)
    paths += [tmp_path / "huge.toml", write_network(tmp_path / "network", 30, seed=1)]
    command = [sys.executable, "-c", LOAD_EACH, *paths]
    done = subprocess.run(command, preexec_fn=cap, capture_output=True, text=True, check=True)
    *refusals, experiments = done.stdout.splitlines()
    assert len(refusals) == len(PAST_LIMITS) + 1
    for message in refusals:
        assert "limit of" in message or "nested too deeply" in message
    assert int(experiments) == (1 + 3 * 30) * (2 + 30 * 29 // 2) + 30
