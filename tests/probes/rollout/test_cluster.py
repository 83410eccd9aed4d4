"""The Ray pool, on a real cluster. Commands run as processes, as Ray changes global state."""

import json
import socket

import pytest

from tests.helpers import (
    SHORT,
    count_lines,
    outcomes,
    read_lines,
    run_short,
    running,
    wait_until,
)
from tests.ray_cluster import two_nodes
from tests.workers import slow_toy

WITNESS = """
import os
import numpy as np

class Witness:
    '''Stateful, and it says which process it is in.'''

    def reset(self):
        self.calls = 0

    def infer(self, observation):
        self.calls += 1
        open(f"asked_{os.getpid()}", "w").close()
        return {"actions": np.full((4, 4), 1 / self.calls)}
"""


@pytest.fixture(scope="module")
def cluster():
    with two_nodes() as cluster:
        yield cluster


def finish(*arguments, **options):
    with running(*arguments, "--json", **options) as process:
        out, err = process.communicate()
    assert process.returncode == 0, err
    return json.loads(out)


@pytest.mark.sims
def test_an_exact_sweep_on_two_nodes_equals_one_on_the_local_pool(tmp_path, cluster, trained, cli):
    command = ["eval", f"run={trained}", "tasks=[0,5]", "episodes=5", "exact=true"]
    command += ["traces=true", "videos=1"]
    assert cli(*command, "workers=1", f"output={tmp_path / 'here'}").status == 0
    finish(*command, "workers=2", f"cluster={cluster.address}", f"output={tmp_path / 'there'}")
    for step in ("step_0000010", "step_0000020"):
        here, there = (tmp_path / place / "runs" / step for place in ("here", "there"))
        assert len(outcomes(there)) == 10
        assert outcomes(there) == outcomes(here)
        traces = [sorted(p.read_text() for p in run.glob("traces/*")) for run in (here, there)]
        assert len(traces[0]) == 10
        assert traces[0] == traces[1]
        assert len(list(there.glob("videos/*.mp4"))) == 1
        assert len(json.loads((there / "run.json").read_text())["environment"]["nodes"]) == 2


@pytest.mark.sims
def test_each_node_builds_its_own_copy_of_a_class(tmp_path, cluster):
    (tmp_path / "witness.py").write_text(WITNESS)
    command = ["eval", *SHORT, "episodes=8", "policy=python", "policy.target=witness.py:Witness"]
    finish(*command, "output=here", cwd=tmp_path)
    finish(*command, "workers=2", f"cluster={cluster.address}", "output=there", cwd=tmp_path)
    assert outcomes(tmp_path / "there") == outcomes(tmp_path / "here")
    assert len(list(tmp_path.glob("asked_*"))) == 4  # Two commands and two nodes.


@pytest.mark.sims
@pytest.mark.slow
def test_a_killed_node_loses_nothing(tmp_path):
    settings = ["policy=random", "policy.chunk=2", "episodes=60"]
    run_short(tmp_path / "here", None, *settings)
    there = tmp_path / "there"
    with two_nodes() as cluster:
        on_nodes = [
            "workers=3",
            f"cluster={cluster.address}",
            f"output={there}",
            slow_toy(tmp_path),
        ]
        with running("eval", *SHORT, *settings, *on_nodes) as process:
            wait_until(lambda: count_lines(there / "episodes.jsonl") >= 10)
            cluster.kill_second_node()
            (tmp_path / "slow").unlink()
            _, err = process.communicate()
    assert process.returncode == 0, err
    assert err.count("Going on without node") == 1
    assert outcomes(there) == outcomes(tmp_path / "here")
    assert all("node was lost" in fault["message"] for fault in read_lines(there / "faults.jsonl"))


def test_what_cannot_run_on_a_cluster_is_refused(tmp_path, cli):
    command = ["eval", *SHORT, f"output={tmp_path}"]
    server = ["policy=vla_eval", "policy.address=127.0.0.1:1", "policy.stateful=true"]
    assert "stateful" in cli(*command, *server, "cluster=auto").refusal
    assert "'local'" in cli(*command, "policy=random", "cluster=local").refusal
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"cluster=127.0.0.1:{closed.getsockname()[1]}"
        assert address in cli(*command, "policy=random", address).refusal
