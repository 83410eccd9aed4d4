import threading
from concurrent.futures import ThreadPoolExecutor

from probes import MachineryError
from tests.helpers import Scripted, run_short


def test_a_server_that_dies_under_many_episodes_counts_as_one_fault_in_a_row(tmp_path):
    """Five faults in a row would stop the run."""
    together = threading.Barrier(5, timeout=120)

    def answer(request, number):
        return threads.submit(die) if number < 5 else None

    def die():
        together.wait()
        raise MachineryError("gone")

    with ThreadPoolExecutor(5) as threads:
        summary = run_short(tmp_path, Scripted(answer), "episodes=5", "workers=5")
    assert (summary["statuses"], summary["faults"]) == ({"ok": 5}, 5)
