"""Two nodes that share a folder, on a file system whose locks hold only within a node.

A process that has another host name and whose OS lock does nothing stands in for the other node.
"""

import contextlib
import subprocess
import sys
import threading
import time

import pytest

from probes import InputError
from probes.system import locks

LEASE_SECONDS = 1.5
OTHER_NODE = f"""
import pathlib, socket, sys, unittest.mock
socket.gethostname = lambda: "node2"
from probes.system import locks
locks.FileLock, locks.LEASE_SECONDS = unittest.mock.MagicMock(), {LEASE_SECONDS}
with locks.locked(pathlib.Path(sys.argv[1])):
    print(flush=True)
    sys.stdin.readline()
"""


@pytest.fixture
def other_node(tmp_path, monkeypatch):
    monkeypatch.setattr(locks, "LEASE_SECONDS", LEASE_SECONDS)
    command = [sys.executable, "-c", OTHER_NODE, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        assert "node2" in (tmp_path / ".lease").read_text()
        yield process
        process.kill()


def test_a_node_at_work_keeps_the_other_out_until_it_is_done(tmp_path, other_node):
    with pytest.raises(InputError, match="Another command"), locks.locked(tmp_path):
        pass
    threading.Timer(0.5, other_node.stdin.close).start()
    with locks.locked(tmp_path, wait=True):
        assert other_node.stdin.closed
    assert other_node.wait() == 0
    assert not locks.is_being_written(tmp_path)


def test_a_node_that_died_is_taken_over_from(tmp_path, other_node):
    other_node.kill()
    other_node.wait()
    with locks.locked(tmp_path):
        assert "node2" not in (tmp_path / ".lease").read_text()


def test_a_writer_that_has_lost_its_lease_stops(tmp_path, monkeypatch):
    monkeypatch.setattr(locks, "LEASE_SECONDS", 0.3)
    has_gone_on = False
    with contextlib.suppress(KeyboardInterrupt), locks.locked(tmp_path):
        (tmp_path / ".lease").unlink()
        for _ in range(1000):
            time.sleep(0.02)
        has_gone_on = True
    assert not has_gone_on
