from contextlib import closing

import pytest

from tests.clusters import Cluster


@pytest.fixture(scope="session")
def two_worker_cluster(tmp_path_factory):
    with closing(Cluster(tmp_path_factory.mktemp("cluster"))) as cluster:
        cluster.add_workers(2)
        yield cluster


@pytest.fixture
def empty_cluster(tmp_path):
    with closing(Cluster(tmp_path)) as cluster:
        yield cluster
