import signal
import time

from probes.cli import main


def test_a_signal_that_lands_in_a_finaliser_still_stops_the_command(cli, monkeypatch):
    class Garbage:
        def __del__(self):
            signal.raise_signal(signal.SIGTERM)

    def run(arguments):
        Garbage()
        time.sleep(20)
        return 0

    monkeypatch.setattr(main, "_run", run)
    ran = cli("list")
    assert (ran.status, "Interrupted" in ran.err) == (130, True)
