"""A real Ray cluster of two nodes, on loopback. Run as a module, it lasts until its input ends."""

import contextlib
import json
import os
import subprocess
import sys
from dataclasses import dataclass

from tests.helpers import ROOT


@dataclass
class Cluster:
    address: str
    process: subprocess.Popen

    def kill_second_node(self):
        print("kill", file=self.process.stdin, flush=True)
        assert self.process.stdout.readline() == "killed\n"


@contextlib.contextmanager
def two_nodes():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-m", __name__], cwd=ROOT, **pipes) as process:
        yield Cluster(json.loads(process.stdout.readline()), process)


def main():
    os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
    os.environ.update(RAY_health_check_period_ms="1000", RAY_enable_worker_prestart="0")
    from ray import cluster_utils
    from ray._private import node, services

    # Even with telemetry and the dashboard off, its process asks the clouds' metadata addresses.
    node.Node.start_api_server = lambda *_, **__: None
    assert services.get_node_ip_address() == "127.0.0.1"
    settings = {"num_cpus": 2, "object_store_memory": 10**8, "include_dashboard": False}
    with contextlib.redirect_stdout(sys.stderr):
        cluster = cluster_utils.Cluster(True, head_node_args={**settings, "no_monitor": True})
        second = cluster.add_node(**settings)
    try:
        print(json.dumps(cluster.address), flush=True)
        for _ in sys.stdin:
            cluster.remove_node(second, allow_graceful=False)
            print("killed", flush=True)
    finally:
        cluster.shutdown()


if __name__ == "__main__":
    main()
