import base64
import contextlib
import io
import json
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from PIL import Image
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from probes import summarize
from tests.foreign_servers import address_of, free_port
from tests.helpers import (
    ROOT,
    SHORT,
    count_lines,
    outcomes,
    read_lines,
    running,
    wait_until,
    workers_of,
)

STILL = json.dumps({"type": "act", "actions": [[0, 0, 0, 0]] * 6})
NEXT = json.dumps({"type": "next"})


@contextlib.contextmanager
def service_process(folder, *settings):
    with running("serve", *SHORT, "port=0", "--json", f"output={folder}", *settings) as process:
        process.address = address_of(process)
        yield process


@pytest.fixture
def service(cli):
    """Runs `manipaudit serve` in this process, and `talk(address)` on a thread beside it."""

    def run(folder, talk, *settings):
        port = free_port()

        def when_listening():
            try:
                wait_until(lambda: is_listening(port))
                talk(f"ws://127.0.0.1:{port}")
            except BaseException:
                if is_listening(port):  # The service would wait for its episodes for ever.
                    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
                raise

        with ThreadPoolExecutor(1) as thread:
            talking = thread.submit(when_listening)
            ran = cli("serve", *SHORT, f"port={port}", "--json", f"output={folder}", *settings)
            talking.result()
        assert ran.status == 0, ran.err
        return ran.json

    return run


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def receive(client):
    return json.loads(client.recv(60))


def start_episode(address, **options):
    client = connect(address, max_size=None, **options).__enter__()
    assert receive(client)["type"] == "hello"
    client.send(NEXT)
    return client, receive(client)


def finish(client):
    client.send(STILL)
    assert receive(client)["step"] == 6
    client.send(STILL)
    assert receive(client) == {"type": "end"}


def play_one_episode(address, **options):
    client, _ = start_episode(address, **options)
    with client:
        finish(client)


def test_the_example_client_finishes_a_plan(tmp_path, service):
    example = ROOT / "examples" / "agent.py"
    settings = ["benchmark.horizon=150", "tasks=[0,5]", "workers=2", "method.name=Pusher"]

    def talk(address):
        subprocess.run([sys.executable, example, address], check=True, timeout=120)

    summary = service(tmp_path, talk, *settings)
    assert (summary["method"], summary["statuses"]) == ("Pusher", {"ok": 6})
    assert all(
        row["score"] or (row["gave_up"] and row["steps"] == 100) for row in outcomes(tmp_path)
    )


BAD_MESSAGES = {
    "not JSON": "{",
    "binary": b"\xff\x00",
    "too narrow": json.dumps({"type": "act", "actions": [[0, 0, 0]]}),
    "ragged": json.dumps({"type": "act", "actions": [[0, 0, 0, 0], [0]]}),
    "empty": json.dumps({"type": "act"}),
    "NaN": '{"type": "act", "actions": [[NaN, 0, 0, 0]]}',
    "huge": json.dumps({"type": "act", "actions": [[1e300, 0, 0, 0]]}),
    "skipping": NEXT,
    "nested": "[" * 100_000,
    "out of memory": json.dumps({"type": "out of memory"}),
    "usage that overflows": json.dumps({"type": "give_up", "usage": {"m": {"n": 1e308}}}),
    "usage without end": json.dumps(
        {"type": "give_up", "usage": {f"m{i}": {} for i in range(999)}}
    ),
    "oversized": " " * (2**20 + 1),
}


def test_a_bad_client_loses_its_episode_for_good_and_harms_no_other(tmp_path, service):
    count, seen = len(BAD_MESSAGES) + 4, []

    def talk(address):
        for first_message in (None, "{", json.dumps({"type": "next", "episode": 3}), STILL):
            with connect(address) as client:  # These see no episode, and cost none.
                receive(client)
                if first_message:
                    client.send(first_message)
                    assert receive(client)["type"] == "error"
        for message in BAD_MESSAGES.values():
            client, first = start_episode(address)
            seen.append(first)
            with client, contextlib.suppress(ConnectionClosed):
                client.send(message)
                assert receive(client)["type"] in ("error", "end")
        client, first = start_episode(address)
        client.close()
        stalled, second = start_episode(address)
        good, third = start_episode(address)
        finish(good)
        assert "2 s" in receive(stalled)["error"]
        good.send(NEXT)
        seen.extend([first, second, third, receive(good)])
        finish(good)
        good.send(NEXT)
        assert receive(good) == {"type": "done"}

    summary = service(tmp_path, talk, f"episodes={count}", "workers=2", "timeout=2")
    assert summary["statuses"] == {"ok": 2, "policy_error": len(BAD_MESSAGES) + 1, "timeout": 1}
    assert not read_lines(tmp_path / "faults.jsonl")
    assert len({observation["images"]["top"] for observation in seen}) == count
    assert summarize(tmp_path) == summary


def test_a_client_gets_the_declared_observations_alone(tmp_path, service):
    seen, report = {}, {"usage": {"m": {"input_tokens": 3}}, "decisions": 2, "note": "Too hard."}

    def talk(address):
        client, observation = start_episode(address)
        seen.update(observation)
        with client:
            client.send(json.dumps({"type": "give_up", **report}))
            assert receive(client) == {"type": "end"}

    service(tmp_path, talk, "episodes=1", "interactions=true")
    assert seen.keys() == {"type", "step", "instruction", "task_key", "proprioception", "images"}
    frame = Image.open(io.BytesIO(base64.b64decode(seen["images"]["top"])))
    assert (np.shape(frame), len(seen["proprioception"])) == ((32, 32, 3), 4)
    (row,) = outcomes(tmp_path)
    assert (row["gave_up"], row["usage"], row["decisions"]) == (True, report["usage"], 2)
    (turn,) = json.loads((tmp_path / "interactions" / "touch_red_0.json").read_text())["turns"]
    assert (turn["note"], turn["images"]) == ("Too hard.", seen["images"])


@pytest.mark.sims
def test_an_interrupted_service_resumes_with_what_is_left(tmp_path, service):
    with service_process(tmp_path, "episodes=2") as process:
        assert process.address.startswith("ws://127.0.0.1:")
        client, _ = start_episode(process.address)
        finish(client)
        wait_until(lambda: count_lines(tmp_path / "episodes.jsonl") == 1)
        client.send(NEXT)
        assert receive(client)["type"] == "observation"
        process.terminate()
        assert "stopped" in receive(client)["error"]
        assert "Traceback" not in process.communicate(timeout=60)[1]
        assert process.returncode == 130
    service(tmp_path, play_one_episode, "episodes=2")
    assert [row["status"] for row in outcomes(tmp_path)] == ["ok", "ok"]


def test_a_client_that_brings_the_simulator_down_gets_no_second_try(tmp_path, service):
    def talk(address):
        client, _ = start_episode(address)
        (worker,) = workers_of(psutil.Process())
        worker.kill()
        client.send(STILL)
        assert receive(client) == {"type": "end"}
        client.send(NEXT)
        receive(client)
        finish(client)
        client.close()

    service(tmp_path, talk, "episodes=2")
    assert [row["status"] for row in outcomes(tmp_path)] == ["sim_error", "ok"]


def test_another_address_needs_a_token(cli, tmp_path, no_simulator, monkeypatch):
    monkeypatch.setenv("MANIPAUDIT_TOKEN", "short")
    assert "MANIPAUDIT_TOKEN" in cli("serve", *SHORT, "host=0.0.0.0", f"output={tmp_path}").refusal


def test_a_port_in_use_is_refused(cli, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = f"port={taken.getsockname()[1]}"
        assert "port=" in cli("serve", *SHORT, port, f"output={tmp_path}").refusal


def test_a_page_from_another_site_is_refused(tmp_path, service):
    def talk(address):
        with pytest.raises(InvalidStatus, match="403"):
            start_episode(address, origin="https://example.org")
        play_one_episode(address)

    service(tmp_path, talk, "episodes=1")


def test_a_token_is_required_once_it_is_set_and_is_never_recorded(tmp_path, monkeypatch, service):
    monkeypatch.setenv("MANIPAUDIT_TOKEN", token := "sixteen-letters!")

    def talk(address):
        for headers in ({}, {"Authorization": "Bearer wrong"}):
            with pytest.raises(InvalidStatus, match="401"):
                start_episode(address, additional_headers=headers)
        play_one_episode(address, additional_headers={"Authorization": f"Bearer {token}"})
        play_one_episode(f"{address}/?token={token}")

    service(tmp_path, talk, "episodes=2")
    assert token not in (tmp_path / "run.json").read_text()
