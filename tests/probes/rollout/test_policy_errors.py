"""A policy's error is an outcome: it is final, and it stays in the denominator."""

import asyncio
import errno
import sys
import threading
import time
from concurrent.futures import Future

import numpy as np
import pytest
import torch

from probes import InputError, MachineryError, Reply, Request, summarize
from probes.rollout.replica import Replica
from tests.helpers import SHORT, Scripted, keep_still, mentions, outcomes, read_lines, run_short


def raises(error):
    def reply():
        raise error

    return reply


def failed_future():
    future = Future()
    future.set_exception(KeyError("late"))
    return future


BAD_REPLIES = {
    "ZeroDivisionError: oops (test_policy_errors.py, line": raises(ZeroDivisionError("oops")),
    "SystemExit": lambda: sys.exit(3),
    "StopIteration": raises(StopIteration()),
    "KeyError": failed_future,
    "hold NaN": lambda: Reply([[0, 0, 0, 0], [0, np.nan, 0, 0]]),
    "or infinity": lambda: Reply([[1e300, 0, 0, 0]]),
    "shape (2, 7)": lambda: Reply(np.zeros((2, 7))),
    "shape (4,)": lambda: Reply(np.zeros(4)),
    "shape (0, 4)": lambda: Reply(np.zeros((0, 4))),
    "real numbers": lambda: Reply([["1", "0", "0", "0"]]),
    "not an array": Reply,
    "not ndarray": lambda: np.zeros((2, 4)),
    "Usage must": lambda: keep_still(usage={"input_tokens": 3}),
}


def test_each_kind_of_bad_reply_is_a_policy_error_of_its_own_episode(tmp_path):
    kinds = list(BAD_REPLIES.values())

    def misbehave(request, number):
        return kinds[number]() if request.step == 4 and number < len(kinds) else None

    summary = run_short(tmp_path, Scripted(misbehave), f"episodes={len(kinds) + 1}")
    *bad, good = outcomes(tmp_path)
    for outcome, message in zip(bad, BAD_REPLIES, strict=True):
        assert (outcome["status"], outcome["steps"], outcome["score"]) == ("policy_error", 4, 0)
        assert message in outcome["error"]
    assert (good["status"], good["steps"], good["error"]) == ("ok", 12, None)
    assert (summary["episodes"], summary["errors"]) == (len(kinds) + 1, len(kinds))
    assert (summary["complete"], summary["faults"]) == (True, 0)


def test_an_error_is_never_rerun(tmp_path, request):
    run_short(tmp_path, Scripted(lambda request, _: 1 / 0 if request.step else None))
    request.getfixturevalue("no_simulator")
    assert run_short(tmp_path, Scripted())["statuses"] == {"policy_error": 3}


@pytest.mark.parametrize("episodes", [1, 8])
def test_a_policy_that_never_acts_stops_the_run_and_can_be_mended(cli, tmp_path, episodes):
    source = (
        "import numpy, probes\nclass Mine(probes.Policy):\n"
        "    def act(self, requests):\n        return [probes.Reply(numpy.zeros((12, WIDTH)))]\n"
    )
    (file := tmp_path / "mine.py").write_text(source)
    command = [
        "eval",
        *SHORT,
        f"episodes={episodes}",
        "policy=python",
        f"policy.target={file}:Mine",
    ]
    ran = cli(*command, f"output={tmp_path / 'run'}")
    assert (ran.status, ran.out, outcomes(tmp_path / "run")) == (2, "", [])
    assert mentions(ran.err, "Traceback", 'mine.py", line 4', "NameError")
    assert "replica.py" not in ran.err
    file.write_text(source.replace("WIDTH", "4"))
    ran = cli(*command, f"output={tmp_path / 'run'}", "--json")
    assert ran.json["statuses"] == {"ok": episodes}


def test_errors_in_the_first_episodes_count_once_the_policy_has_worked(tmp_path):
    policy = Scripted(lambda _, number: {}["no such key"] if number != 4 else None)
    summary = run_short(tmp_path, policy, "episodes=11")
    assert summary["statuses"] == {"ok": 1, "policy_error": 10}
    assert mentions(summary["notes"][0], "10 episodes", "KeyError", "no such key")


@pytest.mark.parametrize(("size", "is_noted"), [(1.5, False), (50, True)])
def test_actions_far_outside_the_action_space_get_a_note(tmp_path, size, is_noted):
    summary = run_short(tmp_path, Scripted(lambda *_: Reply([[0, 0, 0, size], [0, 0, 0, 0]])))
    assert [mentions(note, "50%", "action space") for note in summary["notes"]] == [True] * is_noted


@pytest.mark.parametrize("method", ["check", "describe", "open"])
@pytest.mark.parametrize("error", [KeyError("oops"), SystemExit(0)])
def test_a_failure_outside_an_episode_gets_one_message(tmp_path, no_simulator, method, error):
    policy = Scripted(**{method: lambda *_: raises(error)()})
    with pytest.raises(InputError, match=rf"{method}\(\).*{type(error).__name__}.*, line"):
        run_short(tmp_path, policy)


def test_a_failure_in_close_loses_no_result(tmp_path, caplog):
    assert run_short(tmp_path, Scripted(close=lambda: sys.exit(0)))["statuses"] == {"ok": 3}
    assert mentions(caplog.text, "close()", "SystemExit")


def test_a_batch_that_raises_starts_again_unbatched_and_one_episode_fails(tmp_path):
    class Batching(Scripted):
        doomed = None

        def act(self, requests):
            self.requests += requests
            time.sleep(0.05)  # Lets the other workers' requests gather.
            if len(requests) > 1 and self.doomed is None:
                self.doomed = requests[0].seed
            if self.doomed in [request.seed for request in requests]:
                raise ValueError("bad episode")
            return [keep_still(500 if self.doomed else 1) for _ in requests]

    policy = Batching(max_batch=3)
    summary = run_short(tmp_path, policy, "workers=3", "benchmark.horizon=500")
    assert summary["statuses"] == {"ok": 2, "policy_error": 1}
    assert "ValueError: bad episode" in read_lines(tmp_path / "faults.jsonl")[0]["message"]
    # A policy with state must never be given one observation twice.
    asked = [(request.handle, request.step) for request in policy.requests]
    assert len(asked) == len(set(asked))


def test_a_busy_event_loop_neither_causes_a_timeout_nor_hides_one():
    async def ask(answer_after):
        answering = threading.Event()
        policy = Scripted(lambda *_: answering.set() or time.sleep(answer_after), timeout=0.5)
        policy.begin("handle")
        replica = Replica(policy)
        reply = asyncio.create_task(replica.act(Request(None, "handle", 0, 0)))
        await asyncio.to_thread(answering.wait)
        time.sleep(1)  # As when another episode's video is being written.
        replica.close()
        return await reply

    assert isinstance(asyncio.run(ask(0.05)), Reply)
    with pytest.raises(TimeoutError):
        asyncio.run(ask(0.7))


def test_a_reply_that_never_comes_is_a_timeout(tmp_path):
    policy = Scripted(lambda request, number: Future() if number == 1 else None, timeout=1)
    run_short(tmp_path, policy)
    assert [outcome["status"] for outcome in outcomes(tmp_path)] == ["ok", "timeout", "ok"]


def test_a_stuck_policy_is_blamed_for_one_episode_and_the_rest_stay_pending(tmp_path):
    release = threading.Event()

    def hang(request, number):
        release.wait()

    try:
        with pytest.raises(MachineryError, match=r"5 faults.*stuck"):
            run_short(tmp_path, Scripted(hang, timeout=0.3))
    finally:
        release.set()
    assert [outcome["status"] for outcome in outcomes(tmp_path)] == ["timeout"]
    assert summarize(tmp_path)["pending"] == 2


def test_a_lack_of_memory_or_disk_or_a_lost_connection_is_a_fault(tmp_path):
    kinds = [
        raises(MemoryError()),
        raises(OSError(errno.ENOMEM, "no memory")),
        lambda: torch.empty(2**60, dtype=torch.uint8),
        raises(torch.OutOfMemoryError("CUDA out of memory.")),
        raises(RuntimeError("CUDA error: unspecified launch failure")),
        raises(ConnectionResetError()),
        raises(type("ConnectionError", (OSError,), {})()),  # As in the requests library.
        raises(OSError(errno.ENOSPC, "full")),
        raises(RuntimeError("file write failed: No space left on device")),
        raises(MachineryError("gone")),
    ]
    policy = Scripted(lambda _, number: kinds.pop()() if kinds and number % 2 == 0 else None)
    summary = run_short(tmp_path, policy, "episodes=20")
    assert (summary["statuses"], summary["faults"]) == ({"ok": 20}, 10)
    assert "MachineryError: gone" in read_lines(tmp_path / "faults.jsonl")[0]["message"]
