import contextlib
import json
import subprocess

import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from probes import InputError, TrainConfig, load_config, train
from tests.foreign_servers import address_of
from tests.helpers import outcomes, run_short, running

PLAN = ["tasks=[0,5]", "episodes=2", "benchmark.horizon=30", "workers=2", "traces=true"]


@contextlib.contextmanager
def serving(checkpoint, policy):
    settings = [f"checkpoint={checkpoint}", f"policy={policy}", "exact=true", "port=0", "--json"]
    with running("serve", *settings) as process:
        process.address = address_of(process)
        yield process


@pytest.fixture(scope="module")
def openpi(checkpoint):
    with serving(checkpoint, "openpi") as process:
        yield [f"policy.address={process.address}", "policy=openpi"]


@pytest.fixture(scope="module")
def in_process(tmp_path_factory, checkpoint):
    folder = tmp_path_factory.mktemp("in_process")
    run_short(folder, None, *PLAN, f"checkpoint={checkpoint}", "exact=true")
    return folder


@pytest.mark.sims
def test_outcomes_through_openpi_equal_those_in_process(tmp_path, cli, openpi, in_process):
    run_short(tmp_path, None, *PLAN, *openpi)
    assert outcomes(tmp_path) == outcomes(in_process)
    assert cli("diverge", tmp_path, in_process, "--json").json["identical"]


@pytest.mark.sims
def test_outcomes_through_vla_eval_equal_those_in_process(tmp_path, cli, checkpoint, in_process):
    with serving(checkpoint, "vla_eval") as process:
        run_short(tmp_path, None, *PLAN, "policy=vla_eval", f"policy.address={process.address}")
        process.terminate()
        served = json.loads(process.communicate(timeout=60)[0])
    expected = [{**row, "policy_calls": row["steps"], "chunk": 1} for row in outcomes(in_process)]
    assert outcomes(tmp_path) == expected
    assert cli("diverge", tmp_path, in_process, "--json").json["identical"]
    assert process.returncode == 0
    assert served["decisions"] == 1 + sum(row["decisions"] for row in expected)  # With the trial.


@pytest.mark.sims
def test_ablations_through_a_server_equal_those_in_process(tmp_path, cli, checkpoint, openpi):
    given = ["ablate", "benchmark=toy", *PLAN, "--json"]
    direct = cli(*given, f"checkpoint={checkpoint}", "exact=true", f"output={tmp_path / 'a'}").json
    served = cli(*given, *openpi, f"output={tmp_path / 'b'}").json
    assert served["ablations"] == direct["ablations"]
    assert [row["input"] for row in served["not_run"]] == [
        row["input"] for row in direct["not_run"]
    ]
    for name in ("state", "camera_top"):
        assert outcomes(tmp_path / "a" / name) == outcomes(tmp_path / "b" / name)


OPENPI_CLIENT = """
import json, sys, numpy as np
from openpi_client.websocket_client_policy import WebsocketClientPolicy
client = WebsocketClientPolicy(sys.argv[1])
seen = {"images": {"top": np.zeros((32, 32, 3), np.uint8)}, "state": np.zeros(4)}
reply = client.infer({**seen, "prompt": client.get_server_metadata()["manipaudit"]["task_keys"][0]})
try:
    client.infer({**seen, "prompt": "dance"})
except RuntimeError as error:
    print(json.dumps([reply["actions"].tolist(), list(reply["server_timing"]), str(error)]))
"""


@pytest.mark.sims
def test_openpis_own_client_talks_to_our_server(openpi, openpi_python, in_process):
    address = openpi[0].partition("=")[2]
    printed = subprocess.check_output([openpi_python, "-c", OPENPI_CLIENT, address], timeout=60)
    actions, timing, error = json.loads(printed)
    chunk = outcomes(in_process)[0]["chunk"]
    assert (np.shape(actions), timing) == ((chunk, 4), ["infer_ms"])
    assert "'dance'" in error


def test_a_bad_client_gets_an_error_and_the_server_goes_on(tmp_path, openpi):
    address = openpi[0].partition("=")[2]
    for message, error in [("text", "cannot be read"), (b"\x80", "['images']['top']")]:
        with connect(address) as client:
            client.recv(10)
            client.send(message)
            assert error in client.recv(10)
    with connect(address) as client:
        client.recv(10)
        with pytest.raises(ConnectionClosed):  # noqa: PT012
            client.send(bytes(64 * 2**20 + 1))
            client.recv(10)
    assert run_short(tmp_path, None, *openpi, "episodes=1")["statuses"] == {"ok": 1}


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("policy.observation.flip=both", 'observation.flip was "none", now "both"'),
        ("tasks=[0,1]", "touch the green block"),
    ],
)
def test_a_client_that_disagrees_with_our_server_is_refused(
    tmp_path, openpi, no_simulator, setting, message
):
    with pytest.raises(InputError, match=message):
        run_short(tmp_path, None, *openpi, setting)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("policy=expert", "openpi or vla-eval"),
        ("policy=vla_eval_libero", "libero_panda_osc"),
        ("policy.observation.state=null", "hand_x"),
        ("host=0.0.0.0", "MANIPAUDIT_TOKEN"),
        ("output=x", "'output'"),
    ],
)
def test_a_checkpoint_that_cannot_be_served_so_is_refused(cli, checkpoint, setting, message):
    assert message in cli("serve", f"checkpoint={checkpoint}", "port=0", setting).refusal


VLA_EVAL_CLIENT = """
import json, sys, vla_eval
benchmark = {
    "benchmark": "vla_eval.benchmarks.libero.benchmark:LIBEROBenchmark",
    "episodes_per_task": 1, "max_tasks": 1, "max_steps": 10, "params": {"suite": "libero_spatial"},
}
config = {"render": "cpu", "output_dir": sys.argv[2], "benchmarks": [benchmark]}
(result,) = vla_eval.run({**config, "server": {"url": sys.argv[1]}}, docker=False, no_save=True)
print("RESULT", json.dumps(result["tasks"][0]["episodes"]))
"""


@pytest.mark.sims
@pytest.mark.slow
def test_vla_evals_own_client_evaluates_our_checkpoint_on_libero(
    tmp_path, libero_demos, plain_libero
):
    recipe = ["benchmark=libero_spatial", "debug=quick", "model.layers=1", "tasks=[0]"]
    recipe += [f"data.path={libero_demos}", "trainer.steps=1", "episodes=1", "benchmark.horizon=1"]
    train(load_config(TrainConfig, [*recipe, "videos=0", f"output={tmp_path / 'training'}"]))
    (script := tmp_path / "client.py").write_text(VLA_EVAL_CLIENT)
    with serving(next((tmp_path / "training").glob("*/*.ckpt")), "vla_eval_libero") as process:
        printed = subprocess.check_output(
            [plain_libero, script, process.address, tmp_path], text=True
        )
        process.terminate()
        served = json.loads(process.communicate(timeout=60)[0])
    (episode,) = json.loads(printed.rpartition("RESULT")[2])
    assert (episode["steps"], episode.get("failure_reason")) == (10, None)
    assert served["decisions"] == 2
