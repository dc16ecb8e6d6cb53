"""Whole commands give the same answers on a cluster as on this machine."""

import json
import subprocess
import sys

from engine.record.run import RunDirectory
from tests.clusters import wait_until

EDEN = [sys.executable, "-P", "-m", "edentui"]
SAME = ["--json", "--seed", "3", "--workers", "2"]
RUN = [*EDEN, "run", "pathway", "--no-ui", "--walks", "300", "--version-space", "200", *SAME]


def test_a_campaign_is_the_same_though_a_worker_dies(empty_cluster, tmp_path):
    local = subprocess.check_output([*RUN, "--dir", tmp_path / "local"])
    victim, _ = empty_cluster.add_workers(2)
    path = tmp_path / "remote"
    with subprocess.Popen(
        [*RUN, "--dir", path, "--scheduler", empty_cluster.address], stdout=subprocess.PIPE
    ) as run:
        wait_until(lambda: (path / "result.json").exists() or run.poll() is not None)
        victim.kill()
        assert not RunDirectory(path).state().ended
        remote, _ = run.communicate()
    assert json.loads(remote) == json.loads(local)
    assert (path / "version_space.csv").read_bytes() == (tmp_path / "local/version_space.csv").read_bytes()


def test_a_fit_is_the_same(two_worker_cluster):
    fit = [*EDEN, "fit", "pathway", *SAME]
    local = json.loads(subprocess.check_output(fit))
    remote = json.loads(subprocess.check_output([*fit, "--scheduler", two_worker_cluster.address]))
    for key in ("nllh", "estimate", "interval90"):
        assert remote[key] == local[key]
