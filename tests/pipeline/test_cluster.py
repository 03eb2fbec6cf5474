import os
import signal
from contextlib import contextmanager
from unittest import mock

import pytest
from distributed import Client, LocalCluster

from patchkin import PatchkinError, Reporter, Workspace
from tests.helpers import same_masks, whole_graph


@pytest.fixture(scope="module")
def cluster():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    # Dask sets thread counts in its parent's environment, which later tests' processes would inherit.
    with (
        mock.patch.dict(os.environ),
        LocalCluster(**options, scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"}) as cluster,
    ):
        yield cluster


class Killer(Reporter):
    """Kills a worker's process once a few photos are done."""

    def __init__(self, cluster):
        self.process, self.done = cluster.workers[0].process.process, 0

    @contextmanager
    def stage(self, title, total=None):
        def advance():
            self.done += title == "Encoding photos"
            if self.done == 6:
                os.kill(self.process.pid, signal.SIGKILL)
                self.done += 1

        yield advance


def test_a_cluster_gives_the_local_result_though_a_worker_is_killed(cluster, scenes, unseen, trained, tmp_path):
    killer = Killer(cluster)
    workspace = Workspace(tmp_path / "workspace", reporter=killer)
    workspace.run(
        scenes / "photos", scenes / "tags.csv", tmp_path / "out", preset="fast", scheduler=cluster.scheduler_address
    )
    assert not killer.process.is_alive()
    assert whole_graph(workspace) == whole_graph(trained)

    with Client(cluster) as client:
        finished = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)
        trained.predict(unseen / "photos", tmp_path / "remote", scheduler=cluster.scheduler_address)
        assert client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) >= finished + 7
    trained.predict(unseen / "photos", tmp_path / "local")
    assert same_masks(tmp_path / "remote/masks", tmp_path / "local/masks")


def test_a_malformed_scheduler_address_is_a_clear_error(trained, unseen, tmp_path):
    with pytest.raises(PatchkinError, match="Cannot reach a Dask scheduler"):
        trained.predict(unseen / "photos", tmp_path, scheduler="nonsense://127.0.0.1")
