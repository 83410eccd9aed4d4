import itertools
import json
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext

import numpy as np
import pytest
from websockets.sync.server import serve

from envs import Observation, find_benchmark
from probes import (
    EvalConfig,
    InputError,
    MachineryError,
    OverfitConfig,
    Request,
    load_config,
    overfit,
)
from probes.policies.foreign.clients import Address, VlaEvalClient
from probes.policies.foreign.messages import pack_openpi
from probes.policies.foreign.servers import connect_replicas
from tests.foreign_servers import foreign_server, free_port
from tests.helpers import SHORT, count_lines, outcomes, read_lines, run_short, wait_until
from tests.workers import slow_toy

CLASS = ["policy=python", "policy.target=tests.foreign_servers:Wanderer"]


@pytest.fixture(params=["vla_eval", "openpi"])
def dialect(request):
    if request.param == "openpi" and not os.environ.get("MANIPAUDIT_TEST_OPENPI"):
        pytest.skip(
            "needs MANIPAUDIT_TEST_OPENPI: a clone of openpi, whose server is on no registry"
        )
    return request.param


@pytest.fixture(scope="module")
def plain_server():
    with foreign_server("vla_eval") as server:
        yield server


def through(dialect, *servers):
    addresses = ",".join(server.address for server in servers)
    reset = ["policy.observation.restart=reset"] if dialect == "openpi" else []
    return [f"policy={dialect}", f"policy.address=[{addresses}]", "traces=true", *reset]


def states(folder):
    return {p.name: json.loads(p.read_text())["states"] for p in (folder / "traces").iterdir()}


@pytest.fixture(scope="module")
def in_process(tmp_path_factory):
    """Every state of six episodes of the policy that depends on its history."""
    folder = tmp_path_factory.mktemp("in_process")
    run_short(folder, None, *CLASS, "traces=true", "episodes=6")
    assert len(states(folder)) == 6
    return states(folder)


def test_a_policy_that_depends_on_its_history_does_the_same_at_any_workers(
    tmp_path, dialect, in_process
):
    with foreign_server(dialect) as one, foreign_server(dialect) as other:
        for name, servers, workers in [("1", [one], 1), ("3", [one], 3), ("both", [one, other], 3)]:
            settings = ["policy.stateful=true", "episodes=6", f"workers={workers}"]
            summary = run_short(tmp_path / name, None, *through(dialect, *servers), *settings)
            assert states(tmp_path / name) == in_process
    calls, decisions = (18, 18) if dialect == "openpi" else (72, None)
    assert summary["effort"].items() >= {"steps": 72, "policy_calls": calls}.items()
    assert summary["effort"]["decisions"] == decisions
    assert "127.0.0.1" not in (tmp_path / "both" / "run.json").read_text()


def test_a_server_that_is_killed_and_restarted_costs_no_outcome(tmp_path, dialect, in_process):
    log, run = tmp_path / "log", tmp_path / "run"
    with foreign_server(dialect, faults={"9": 600}, log=str(log)) as first:
        settings = [*through(dialect, first), "policy.stateful=true", "episodes=6"]
        with ThreadPoolExecutor() as threads:
            running = threads.submit(run_short, run, None, *settings)
            wait_until(lambda: log.exists() and log.read_text().count("touch") == 9)
            first.kill()
            first.wait()
            with foreign_server(dialect, first.port):
                summary = running.result()
    assert (summary["episodes"], summary["errors"], summary["faults"]) == (6, 0, 1)
    assert states(run) == in_process


def test_a_stateful_server_is_reset_at_each_subtask(tmp_path, dialect):
    protocol, log = find_benchmark("toy").protocol, tmp_path / "log"
    with foreign_server(dialect, log=str(log), chunk=1) as server:
        settings = [*through(dialect, server), "policy.stateful=true", "output=x"]
        (policy,) = connect_replicas(load_config(EvalConfig, settings).policy)
        policy.check(protocol, protocol.tasks)
        log.unlink()
        policy.begin("a")
        for step, instruction in enumerate(["first", "first", "second", "second"]):
            if step % 2 == 0:
                policy.instruct("a", instruction)
            seen = Observation({"top": np.zeros((4, 4, 3), np.uint8)}, np.zeros(4), instruction, "")
            policy.act([Request(seen, "a", 0, step)])[0].result()
        policy.close()
    events = log.read_text().split()
    assert [sorted(events[:3]), sorted(events[3:])] == [
        ["first", "first", "reset"],
        ["reset", "second", "second"],
    ]


def test_a_dead_replica_gets_no_more_episodes(tmp_path, plain_server):
    with foreign_server("vla_eval") as other:
        both = through("vla_eval", plain_server, other)
        run_short(tmp_path / "up", None, *both, "episodes=1")
        settings = ["policy.reconnect=0.5", "episodes=12", "workers=2", slow_toy(tmp_path)]
        with ThreadPoolExecutor() as threads:
            run = tmp_path / "run"
            running = threads.submit(run_short, run, None, *both, *settings)
            wait_until((run / "run.json").exists)
            other.kill()
            other.wait()
            (tmp_path / "slow").unlink()
            summary = running.result()
    assert (summary["episodes"], summary["errors"]) == (12, 0)
    assert 1 <= summary["faults"] <= 2


def test_one_slow_episode_holds_up_no_other(tmp_path):
    (hold := tmp_path / "hold").touch()
    with foreign_server("vla_eval", slow_session=str(hold)) as server, ThreadPoolExecutor() as pool:
        settings = [*through("vla_eval", server), "episodes=6", "workers=2"]
        running = pool.submit(run_short, tmp_path / "run", None, *settings)
        try:
            wait_until(lambda: count_lines(tmp_path / "run" / "episodes.jsonl") == 5)
            assert not running.done()
        finally:
            hold.unlink()
        assert running.result()["statuses"] == {"ok": 6}


def test_each_failure_of_a_server_costs_its_own_episode_alone(tmp_path, dialect, in_process):
    # Call 1 is the trial. A late reply must not reach the next episode, or change its state.
    faults = {"2": "no such thing", "3": 3, "4": "CUDA out of memory"}
    with foreign_server(dialect, faults=faults) as server:
        settings = ["policy.stateful=true", "policy.timeout=1.5", "episodes=6"]
        summary = run_short(tmp_path, None, *through(dialect, server), *settings)
    rows = outcomes(tmp_path)
    assert [row["status"] for row in rows] == ["policy_error", "timeout", *["ok"] * 4]
    assert "no such thing" in rows[0]["error"]
    assert [fault["episode"] for fault in read_lines(tmp_path / "faults.jsonl")] == [2]
    assert summary["effort"]["decisions"] is None
    played = states(tmp_path)
    assert all(
        played[f"touch_red_{i}.json"] == in_process[f"touch_red_{i}.json"] for i in range(2, 6)
    )


@pytest.mark.parametrize(
    ("options", "settings", "message"),
    [
        ({}, ["policy.observation.state=proprio"], "trial.*KeyError: 'states'"),
        ({}, ["policy.action.key=action"], r"\['action'\].*\['actions'\]"),
        ({"width": 7}, [], r"\(1, 7\).* 4\)"),
        ({}, ["policy.chunk=5"], "policy.chunk is 5.* 1 actions"),
        ({"asks": {"absolute_action": True}}, [], "absolute_action=True"),
        ({"asks": {"num_steps_wait": 0}}, [], "num_steps_wait=0"),
        ({"asks": {"send_wrist_image": True}}, [], "policy.parameters.send_wrist_image=false"),
        ({"asks": {"send_state": False}}, [], "policy.parameters.send_state=true"),
        ({"gripper": "continuous_01"}, [], "policy.formats.gripper=continuous_01"),
    ],
)
def test_conventions_are_checked_before_any_episode(
    tmp_path, no_simulator, plain_server, options, settings, message
):
    started = foreign_server("vla_eval", **options) if options else nullcontext(plain_server)
    with started as server, pytest.raises(InputError, match=message):
        run_short(tmp_path / "run", None, *through("vla_eval", server), *settings)
    assert not (tmp_path / "run").exists()


def test_replicas_whose_metadata_differ_are_refused(tmp_path, no_simulator, plain_server):
    with (
        foreign_server("vla_eval", asks={"seed": None, "x": 1}) as other,
        pytest.raises(InputError, match=r"metadata.*observation_params"),
    ):
        run_short(tmp_path, None, *through("vla_eval", plain_server, other))


def test_an_absent_server_is_named_without_its_secret(tmp_path, no_simulator):
    address = f"policy.address=ws://me:secret@127.0.0.1:{free_port()}/?token=secret"
    with pytest.raises(MachineryError, match=r"openpi.* 127\.0\.0\.1") as error:
        run_short(tmp_path, None, "policy=openpi", address, "policy.reconnect=0.1")
    assert "secret" not in str(error.value)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["policy=openpi"], "policy.target"),
        (["policy=python", "policy.address=localhost:1"], "policy.target"),
        (["policy=openpi", "policy.address=http://localhost:1"], "HOST:PORT"),
        (
            ["policy=openpi", "policy.address=localhost:1", "policy.stateful=true"],
            "policy.observation.restart",
        ),
        (
            ["policy=vla_eval", "policy.address=localhost:1,localhost:1", "policy.stateful=true"],
            "twice",
        ),
        (["policy=openpi_libero", "policy.address=localhost:1"], "libero_panda_osc"),
        (["policy=expert", "policy.address=localhost:1"], "'policy.address'"),
    ],
)
def test_a_config_that_cannot_work_is_refused_at_once(
    cli, tmp_path, no_simulator, settings, message
):
    assert message in cli("eval", *SHORT, *settings, f"output={tmp_path}").refusal


def test_a_server_that_stops_reading_blocks_no_send(tmp_path):
    with foreign_server("vla_eval") as server:
        settings = [*through("vla_eval", server), "policy.timeout=1", "output=x"]
        config = load_config(EvalConfig, settings).policy
        client = VlaEvalClient(Address(server.address), config, lambda _: None)
        client.connect()
        server.send_signal(signal.SIGSTOP)
        with pytest.raises(MachineryError, match="lost"):
            client.infer({"large": bytes(60 * 2**20)})
        client.close()
        server.send_signal(signal.SIGCONT)
        with pytest.raises(MachineryError, match="ended"):
            client.connect()


@pytest.mark.sims
def test_overfit_runs_through_a_server_on_calvin(tmp_path, calvin_python):
    log = tmp_path / "log"
    with foreign_server(
        "vla_eval", width=7, log=str(log), asks={"send_wrist_image": True}
    ) as server:
        settings = [
            *("benchmark=calvin_abc_d", f"benchmark.python={calvin_python}", "benchmark.horizon=8"),
            *("policy=vla_eval_calvin", f"policy.address={server.address}", "policy.stateful=true"),
            *("episodes=2", "workers=1", f"output={tmp_path / 'out'}"),
        ]
        result = overfit(load_config(OverfitConfig, settings))
    assert [row["condition"] for row in result["conditions"]] == ["fresh", "resampled_pose"]
    assert [row["steps"] for row in outcomes(tmp_path / "out" / "official")] == [8, 8]
    assert "take the blue block and rotate it to the right" in log.read_text()


@contextmanager
def echoing(twice):
    """A stand-in for an openpi server, which repeats its reply on the calls that `twice` picks."""
    calls = itertools.count()

    def answer(socket):
        socket.send(pack_openpi({}))
        for _ in socket:
            reply = pack_openpi({"actions": np.zeros((4, 4), np.float32)})
            for _ in range(1 + twice(next(calls))):
                socket.send(reply)

    with serve(answer, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield ["policy=openpi", f"policy.address=127.0.0.1:{server.socket.getsockname()[1]}"]


def test_a_server_that_replies_twice_shifts_no_action(tmp_path):
    with echoing(lambda call: True) as settings, pytest.raises(InputError, match="replied twice"):
        run_short(tmp_path / "always", None, *settings)
    with echoing(lambda call: call == 1) as settings:
        summary = run_short(tmp_path / "once", None, *settings, "benchmark.horizon=60")
    assert (summary["statuses"], summary["faults"]) == ({"ok": 3}, 1)
    assert "replied twice" in read_lines(tmp_path / "once" / "faults.jsonl")[0]["message"]


def test_a_resumed_run_of_a_server_says_what_it_took(tmp_path):
    with echoing(lambda call: False) as settings:
        first, second = (run_short(tmp_path, None, *settings) for _ in range(2))
    assert (first["notes"], "3 episodes of 3" in second["notes"][0]) == ([], True)
