"""Whole commands give the same answers on any number of workers, on this machine or on a cluster."""

import json
import subprocess
import sys

import pytest

from benchmarks.processes import outcome, write_pathway
from engine.record.run import RunDirectory
from tests.clusters import wait_until

EDEN = [sys.executable, "-P", "-m", "edentui"]
SAME = ["--json", "--seed", "3"]
RUN = [*EDEN, "run", "--no-ui", "--walks", "300", "--version-space", "200", *SAME]


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    """A campaign, and its outcome on one worker."""
    folder = tmp_path_factory.mktemp("alone")
    campaign = write_pathway(folder)
    subprocess.check_output([*RUN, campaign, "--dir", folder / "run", "--workers", "1"])
    assert len(RunDirectory(folder / "run").state().results) >= 2
    return campaign, outcome(folder / "run")


@pytest.mark.parametrize("workers", ["2", "5"])
def test_a_campaign_is_the_same_on_any_number_of_workers(alone, workers, tmp_path):
    campaign, expected = alone
    subprocess.check_output([*RUN, campaign, "--dir", tmp_path, "--workers", workers])
    assert outcome(tmp_path) == expected


def test_a_campaign_is_the_same_on_a_cluster_though_a_worker_dies(alone, empty_cluster, tmp_path):
    campaign, expected = alone
    victim, _ = empty_cluster.add_workers(2)
    path = tmp_path / "remote"
    command = [*RUN, campaign, "--dir", path, "--workers", "12", "--scheduler", empty_cluster.address]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as run:
        wait_until(lambda: (path / "result.json").exists() or run.poll() is not None)
        victim.kill()
        assert not RunDirectory(path).state().ended
    assert outcome(path) == expected


def test_a_fit_is_the_same(two_worker_cluster):
    fit = [*EDEN, "fit", "pathway", *SAME]
    local = json.loads(subprocess.check_output([*fit, "--workers", "1"]))
    remote = json.loads(
        subprocess.check_output([*fit, "--workers", "12", "--scheduler", two_worker_cluster.address])
    )
    for key in ("nllh", "estimate", "interval90"):
        assert remote[key] == local[key]
