import base64
import contextlib
import io
import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from probes import summarize
from tests.foreign_servers import address_of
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
def service(folder, *settings):
    with running("serve", *SHORT, "port=0", "--json", f"output={folder}", *settings) as process:
        process.address = address_of(process)
        yield process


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


def test_the_example_client_finishes_a_plan(tmp_path):
    example = ROOT / "examples" / "agent.py"
    settings = ["benchmark.horizon=150", "tasks=[0,5]", "workers=2", "method.name=Pusher"]
    with service(tmp_path, *settings) as process:
        subprocess.run([sys.executable, example, process.address], check=True, timeout=120)
        summary = json.loads(process.communicate(timeout=60)[0])
    assert process.returncode == 0
    assert (summary["method"], summary["statuses"]) == ("Pusher", {"ok": 6})
    assert all(
        row["score"] or (row["gave_up"] and row["steps"] == 100) for row in outcomes(tmp_path)
    )
    assert example.read_text().partition('"""\n\n')[2] in (ROOT / "docs" / "serving.md").read_text()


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


def test_a_bad_client_loses_its_episode_for_good_and_harms_no_other(tmp_path):
    count = len(BAD_MESSAGES) + 4
    with service(tmp_path, f"episodes={count}", "workers=2", "timeout=2") as process:
        for first_message in (None, "{", json.dumps({"type": "next", "episode": 3}), STILL):
            with connect(process.address) as client:  # These see no episode, and cost none.
                receive(client)
                if first_message:
                    client.send(first_message)
                    assert receive(client)["type"] == "error"
        seen = []
        for message in BAD_MESSAGES.values():
            client, first = start_episode(process.address)
            seen.append(first)
            with client, contextlib.suppress(ConnectionClosed):
                client.send(message)
                assert receive(client)["type"] in ("error", "end")
        client, first = start_episode(process.address)
        client.close()
        stalled, second = start_episode(process.address)
        good, third = start_episode(process.address)
        finish(good)
        assert "2 s" in receive(stalled)["error"]
        good.send(NEXT)
        seen += [first, second, third, receive(good)]
        finish(good)
        good.send(NEXT)
        assert receive(good) == {"type": "done"}
        summary = json.loads(process.communicate(timeout=60)[0])
    assert summary["statuses"] == {"ok": 2, "policy_error": len(BAD_MESSAGES) + 1, "timeout": 1}
    assert not read_lines(tmp_path / "faults.jsonl")
    assert len({observation["images"]["top"] for observation in seen}) == count
    assert summarize(tmp_path) == summary


def test_a_client_gets_the_declared_observations_alone(tmp_path):
    with service(tmp_path, "episodes=1", "interactions=true") as process:
        client, seen = start_episode(process.address)
        report = {"usage": {"m": {"input_tokens": 3}}, "decisions": 2, "note": "Too hard."}
        client.send(json.dumps({"type": "give_up", **report}))
        assert receive(client) == {"type": "end"}
        client.close()
        assert process.wait(60) == 0
    assert seen.keys() == {"type", "step", "instruction", "task_key", "proprioception", "images"}
    frame = Image.open(io.BytesIO(base64.b64decode(seen["images"]["top"])))
    assert (np.shape(frame), len(seen["proprioception"])) == ((32, 32, 3), 4)
    (row,) = outcomes(tmp_path)
    assert (row["gave_up"], row["usage"], row["decisions"]) == (True, report["usage"], 2)
    (turn,) = json.loads((tmp_path / "interactions" / "touch_red_0.json").read_text())["turns"]
    assert (turn["note"], turn["images"]) == ("Too hard.", seen["images"])


def test_an_interrupted_service_resumes_with_what_is_left(tmp_path):
    with service(tmp_path, "episodes=2") as process:
        client, _ = start_episode(process.address)
        finish(client)
        wait_until(lambda: count_lines(tmp_path / "episodes.jsonl") == 1)
        client.send(NEXT)
        assert receive(client)["type"] == "observation"
        process.terminate()
        assert "stopped" in receive(client)["error"]
        assert "Traceback" not in process.communicate(timeout=60)[1]
        assert process.returncode == 130
    with service(tmp_path, "episodes=2") as process:
        client, _ = start_episode(process.address)
        finish(client)
        client.close()
        assert process.wait(60) == 0
    assert [row["status"] for row in outcomes(tmp_path)] == ["ok", "ok"]


def test_a_client_that_brings_the_simulator_down_gets_no_second_try(tmp_path):
    with service(tmp_path, "episodes=2") as process:
        client, _ = start_episode(process.address)
        (worker,) = workers_of(process)
        worker.kill()
        client.send(STILL)
        assert receive(client) == {"type": "end"}
        client.send(NEXT)
        receive(client)
        finish(client)
        client.close()
        assert process.wait(60) == 0
    assert [row["status"] for row in outcomes(tmp_path)] == ["sim_error", "ok"]


def test_another_address_needs_a_token(cli, tmp_path, no_simulator, monkeypatch):
    monkeypatch.setenv("MANIPAUDIT_TOKEN", "short")
    assert "MANIPAUDIT_TOKEN" in cli("serve", *SHORT, "host=0.0.0.0", f"output={tmp_path}").refusal


def test_a_token_and_a_pages_origin_are_checked(tmp_path, monkeypatch, cli):
    with service(tmp_path / "open") as process:
        assert process.address.startswith("ws://127.0.0.1:")
        with pytest.raises(InvalidStatus, match="403"):
            start_episode(process.address, origin="https://example.org")
        taken = f"port={process.address.rpartition(':')[2]}"
        assert "port=" in cli("serve", *SHORT, taken, f"output={tmp_path / 'x'}").refusal
    monkeypatch.setenv("MANIPAUDIT_TOKEN", token := "sixteen-letters!")
    with service(tmp_path / "guarded") as process:
        for headers in ({}, {"Authorization": "Bearer wrong"}):
            with pytest.raises(InvalidStatus, match="401"):
                start_episode(process.address, additional_headers=headers)
        start_episode(process.address, additional_headers={"Authorization": f"Bearer {token}"})[
            0
        ].close()
        start_episode(f"{process.address}/?token={token}")[0].close()
    assert token not in (tmp_path / "guarded" / "run.json").read_text()
