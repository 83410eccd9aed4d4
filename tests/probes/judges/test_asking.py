import base64
import hashlib
import itertools
import json
import signal
import threading
import time

import pytest

from probes.judges import asking
from probes.judges.ledger import Ledger
from tests.helpers import count_lines, read_lines, running, wait_until
from tests.judging import HANG_UP, YES, openai_reply, provider, write_store

pytestmark = pytest.mark.sims  # These tests run the real litellm, or a downloaded model.

KEY = "sk-a-secret-of-this-test"


@pytest.fixture
def labelled(tmp_path, cli, monkeypatch):
    """A set of eight items."""
    monkeypatch.setattr(asking, "FIRST_WAIT", 0.01)
    monkeypatch.setenv("MANIPAUDIT_JUDGE_KEY", KEY)
    demos = write_store(tmp_path / "demos", 4, frames=lambda index: 60 + index)
    assert cli("judge", "build", demos, "--output", tmp_path / "set").status == 0
    (tmp_path / "prices.csv").write_text("model,input,output\nm,100,1000\n")  # $0.12 a reply.
    return tmp_path / "set"


def command(labelled, server, *flags):
    return ["judge", "run", labelled, "--model=m", f"--api-base={server.url}/v1", "--json", *flags]


def journal(labelled, name="verdicts"):
    return [row for path in labelled.glob(f"judges/*/{name}.jsonl") for row in read_lines(path)]


def test_each_kind_of_reply_is_a_verdict_an_abstention_or_a_retry(labelled, cli):
    script = [
        (429, "Slow down.", {"Retry-After": "1"}),
        openai_reply(f"```json\n{YES}\n```"),
        lambda: time.sleep(3),
        (503, "Overloaded.", {}),
        openai_reply('{"success": "unknown"}'),
        openai_reply(None, refusal="I cannot help with that."),
        openai_reply("I'm sorry, but I can't."),
        openai_reply(""),
        openai_reply('{"success": false}'),
        *[openai_reply("")] * 3,
        (400, f"Bad request with {KEY}.", {}),
        openai_reply("Let me think", "length"),
    ]
    with provider(script) as server:
        ran = cli(*command(labelled, server, "--concurrency=1", "--timeout=1"))
        assert len(server.requests) == len(script)
        assert server.requests[1]["time"] - server.requests[0]["time"] >= 1
        verdicts = [(row["predicted"], row["abstention"]) for row in journal(labelled)]
        assert verdicts == [
            (True, None),
            (None, "unknown"),
            (None, "refused"),
            (None, "unparsed"),
            (False, None),
        ]
        assert journal(labelled)[-1]["input_tokens"] == 2000  # The empty reply was paid for.
        errors = [row["error"] for row in ran.json["judges"][0]["failed"]]
        assert all(
            w in e for w, e in zip(("empty", "Bad request", "--max-tokens"), errors, strict=True)
        )
        assert (ran.status, "3 items" in ran.err) == (1, True)
        scored = cli("judge", "score", labelled, "--json").json
        assert [scored["judges"][0][key] for key in ("items", "abstentions", "pending")] == [
            5,
            3,
            3,
        ]
        assert not scored["complete"]

        assert cli(*command(labelled, server)).json["complete"]
        assert len(server.requests) == len(script) + 3
    assert server.requests[0]["headers"]["Authorization"] == f"Bearer {KEY}"
    written = b"".join(path.read_bytes() for path in labelled.rglob("*") if path.is_file())
    assert KEY.encode() not in written + ran.out.encode() + ran.err.encode()


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_run_repeats_no_call_that_was_answered(labelled, cli, how):
    go_on = threading.Event()
    with provider([None] * 3 + [lambda: go_on.wait(60) and None]) as server:
        with running(*command(labelled, server, "--concurrency=1")) as process:
            wait_until(lambda: len(server.requests) == 4)
            process.send_signal(how)
            if how == signal.SIGTERM:
                assert any("Waiting for the calls" in line for line in process.stderr)
            else:
                process.wait()
            go_on.set()
            process.wait(60)
        assert cli(*command(labelled, server)).json["complete"]
        assert cli(*command(labelled, server)).status == 0
    asked = [hashlib.sha256(json.dumps(r["body"]).encode()).digest() for r in server.requests]
    # SIGKILL alone can lose the reply to a call that is under way.
    assert (len(set(asked)), len(asked)) == (8, 8 + (how == signal.SIGKILL))
    assert len(journal(labelled)) == 8


def test_the_estimate_comes_first_and_the_cap_holds_across_commands(labelled, cli):
    flags = ["--prices", labelled.parent / "prices.csv", "--max-tokens=40"]
    with provider(delay=0.05) as server:
        low, high = cli(*command(labelled, server, *flags, "--estimate")).json["estimate"]
        assert (not server.requests, 0.96 < low <= high < 2) == (True, True)
        for _ in range(2):
            ran = cli(*command(labelled, server, *flags, "--max-cost=0.6"))
            assert (ran.status, "--max-cost" in ran.err, len(server.requests)) == (1, True, 4)
        assert ran.json["spent"] == pytest.approx(4 * 0.12)
        assert cli(*command(labelled, server, *flags)).json["spent"] == pytest.approx(8 * 0.12)
    score = ["judge", "score", labelled, "--json"]
    assert cli(*score).json["judges"][0]["cost"] == pytest.approx(0.12)
    (labelled / "prices.csv").write_text("model;input;output\nm;$0,5;0\n")
    assert cli(*score).json["judges"][0]["cost"] == pytest.approx(5e-4)


def test_costly_images_and_lost_replies_count_against_the_cap(labelled, cli):
    flags = ["--prices", labelled.parent / "prices.csv", "--max-tokens=20"]
    costly = openai_reply() | {"usage": {"prompt_tokens": 5000, "completion_tokens": 20}}
    with provider([costly] * 8) as server:
        for _ in range(2):  # The second command must remember what the first found out.
            spent = cli(*command(labelled, server, *flags, "--max-cost=1.3")).json["spent"]
            assert spent == pytest.approx(2 * 0.52)
    with provider([HANG_UP] * 30) as server:
        assert cli(*command(labelled, server, *flags, "--max-cost=2.3")).status == 1
    assert len(server.requests) == 2


def test_no_call_is_sent_while_the_first_cost_is_being_recorded(labelled, cli, monkeypatch):
    def on_a_slow_disk(ledger, judged):
        is_recording.set()
        time.sleep(0.5)
        add_verdict(ledger, judged)

    def late(asker, item):
        """The other threads reach their reservation just after the first reply."""
        if next(arrivals):
            is_recording.wait(60)
        return question(asker, item)

    add_verdict, question = Ledger.add_verdict, asking.Asker._question
    arrivals, is_recording = itertools.count(), threading.Event()
    monkeypatch.setattr(asking.Asker, "_question", late)
    monkeypatch.setattr(Ledger, "add_verdict", on_a_slow_disk)
    flags = ["--prices", labelled.parent / "prices.csv", "--max-tokens=20", "--max-cost=1.3"]
    costly = openai_reply() | {"usage": {"prompt_tokens": 5000, "completion_tokens": 20}}
    with provider([costly] * 8) as server:
        assert cli(*command(labelled, server, *flags)).json["spent"] == pytest.approx(2 * 0.52)


def test_the_cap_covers_all_approaches_together(labelled, cli):
    flags = ["--prices", labelled.parent / "prices.csv", "--max-tokens=20", "--max-cost=1.6"]
    with provider() as server:
        run = cli(*command(labelled, server, *flags, "--approach", "keyframes", "video")).json
    assert [judge["judged"] for judge in run["judges"]] == [8, 2]
    assert run["spent"] == pytest.approx(10 * 0.12)


def test_all_calls_keep_to_retry_after(labelled, cli):
    with provider([(429, "Slow down.", {"Retry-After": "1"})]) as server:
        cli(*command(labelled, server, "--prices", labelled.parent / "prices.csv"))
    assert server.requests[1]["time"] - server.requests[0]["time"] >= 1


@pytest.mark.parametrize(
    ("limit", "status", "message"),
    [
        ((429, "Slow down.", {"Retry-After": "3600"}), 1, "3,600 s"),
        ((429, "Slow down.", {"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}), 1, "a wait of"),
        ((429, '{"retryDelay": "900s"}', {}), 1, "900 s"),
        ((429, "insufficient_quota", {}), 2, "no credit"),
    ],
)
def test_a_limit_that_lasts_stops_the_run_with_no_early_retry(
    labelled, cli, limit, status, message
):
    with provider([limit]) as server:
        ran = cli(*command(labelled, server, "--concurrency=1"))
    assert (ran.status, len(server.requests), message in ran.err) == (status, 1, True)


def test_the_back_off_outlasts_a_limit_of_a_minute():
    assert asking.FIRST_WAIT * (2 ** (asking.MAX_TRIES - 1) - 1) > 60


def test_concurrency_is_bounded(labelled, cli):
    with provider(delay=0.5) as server:
        assert cli(*command(labelled, server, "--concurrency=3")).status == 0
    assert server.busiest == 3


def test_a_wrong_key_stops_at_once_and_a_dead_server_soon(labelled, cli):
    with provider([(401, f"Incorrect key {KEY}", {})]) as server:
        ran = cli(*command(labelled, server, "--concurrency=1"))
        assert (ran.status, len(server.requests), KEY in ran.err) == (2, 1, False)
    with provider([(500, "Down.", {"Retry-After": "0"})] * 99) as server:
        assert "5 items in a row" in cli(*command(labelled, server, "--concurrency=1")).err
    assert (len(server.requests), journal(labelled)) == (5 * asking.MAX_TRIES, [])


def test_a_model_that_refuses_a_temperature_is_asked_without(labelled, cli):
    with provider([(400, "Unsupported value: 'temperature'", {})]) as server:
        assert cli(*command(labelled, server, "--concurrency=1")).status == 0
    assert ["temperature" in r["body"] for r in server.requests] == [True] + [False] * 8


def test_a_damaged_clip_is_reported_and_the_rest_are_judged(labelled, cli):
    item = read_lines(labelled / "items.jsonl")[1]
    (labelled / "clips" / f"{item['clip']}.mp4").write_bytes(b"")
    with provider() as server:
        (judge,) = cli(*command(labelled, server)).json["judges"]
    assert (judge["judged"], [row["item"] for row in judge["failed"]]) == (7, [item["id"]])


@pytest.fixture
def ask_provider(labelled, cli, monkeypatch):
    """The first request that litellm makes for a provider's model, sent to loopback."""

    def ask(model, approach):
        with provider() as server:
            for name in ("OPENAI", "ANTHROPIC", "GEMINI"):
                monkeypatch.setenv(f"{name}_API_BASE", server.url)
                monkeypatch.setenv(f"{name}_API_KEY", KEY)
            monkeypatch.setenv("OPENAI_BASE_URL", server.url)
            ran = cli(
                "judge", "run", labelled, f"--model={model}", f"--approach={approach}", "--json"
            )
        assert (ran.status, ran.json["spent"] > 0) == (0, True), ran.err
        assert "#" not in json.dumps([request["body"] for request in server.requests])  # No id.
        return server.requests[0]

    return ask


def test_openai_gets_data_urls_and_its_reasoning_models_no_temperature(ask_provider):
    body = ask_provider("openai/gpt-4o", "keyframes")["body"]
    *images, text = body["messages"][0]["content"]
    assert [image["image_url"]["url"][:23] for image in images] == ["data:image/jpeg;base64,"] * 4
    assert (text["type"], body["temperature"], body["max_tokens"]) == ("text", 0, 512)
    body = ask_provider("openai/gpt-5", "video")["body"]
    assert len(body["messages"][0]["content"]) == 17
    assert {"temperature", "max_tokens", "max_completion_tokens"} & body.keys() == {
        "max_completion_tokens"
    }


def test_anthropic_gets_base64_sources(ask_provider):
    request = ask_provider("anthropic/claude-opus-5", "video")
    *images, _ = request["body"]["messages"][0]["content"]
    assert [(i["type"], i["source"]["type"], i["source"]["media_type"]) for i in images] == [
        ("image", "base64", "image/jpeg")
    ] * 16
    assert (request["path"], request["headers"]["x-api-key"]) == ("/v1/messages", KEY)
    assert ("temperature" in request["body"], request["body"]["max_tokens"]) == (False, 8192)


@pytest.mark.parametrize(
    ("model", "temperatures"), [("2.5-flash", [0]), ("3-flash-preview", [None, 1])]
)
def test_gemini_3_keeps_its_own_temperature(ask_provider, model, temperatures):
    body = ask_provider(f"gemini/gemini-{model}", "keyframes")["body"]
    assert body["generationConfig"].get("temperature") in temperatures


def test_gemini_gets_the_video_itself(ask_provider, labelled):
    video, text = ask_provider("gemini/gemini-2.5-flash", "video")["body"]["contents"][0]["parts"]
    assert video["inline_data"]["mime_type"] == "video/mp4"
    clips = [path.read_bytes() for path in (labelled / "clips").iterdir()]
    assert base64.b64decode(video["inline_data"]["data"]) in clips
    assert text["text"].startswith("The video shows")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--model=nobody"], "PROVIDER/MODEL"),
        (["--model=anthropic/claude-opus-5"], "ANTHROPIC_API_KEY"),
        (["--model=openai/unheard-of"], "--prices"),
        (["--model=m", "--api-base=localhost"], "http://"),
        (["--model=m", "--api-base=http://[127.0.0.1"], "http://"),
        (["--model=./absent", "--local"], "./absent"),
        (["--model=m", "--local", "--device=abacus"], "--device"),
    ],
)
def test_a_model_that_cannot_be_used_is_refused(labelled, cli, monkeypatch, flags, message):
    for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("litellm.completion", lambda **_: pytest.fail("a provider was called"))
    ran = cli("judge", "run", labelled, *flags)
    assert (ran.status, message in ran.err) == (2, True), ran.err


def test_a_real_local_model_gives_verdicts(tmp_path, cli):
    demos = write_store(tmp_path / "demos", 1, frames=lambda _: 2)
    cli("judge", "build", demos, "--all", "--natural-length", "--output", tmp_path / "set")
    model = "--model=HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
    assert cli("judge", "run", tmp_path / "set", "--local", model).status == 0
    (row,) = journal(tmp_path / "set")
    assert row["predicted"] is not None
    assert 2 * 64 < row["input_tokens"] < 300  # Two frames, neither cut into tiles.
    assert count_lines(next((tmp_path / "set").glob("judges/*/calls.jsonl"))) == 2
