"""The hub's real client, against a stand-in for the hub on the loopback address."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

from envs import find_benchmark
from probes.system.hub import is_hub_name
from tests.control_demos import write_libero
from tests.helpers import MANIPAUDIT, SAMPLES, SHORT

COMMIT = "0" * 40
COUNT_DEMOS = """
import sys
from probes import TrainConfig, load_config
from probes.workflows.demos import get_demos
config = load_config(TrainConfig, ["output=x", *sys.argv[1:]])
print(len(get_demos(config, config.demo_plan(), try_simulator=False).demos))
"""


@pytest.fixture
def hub(tmp_path):
    """Serves `folders`, by data set, and notes the files that were downloaded."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            words = unquote(urlsplit(self.path).path).removeprefix("/api").split("/")
            words += [""] * (5 - len(words))  # A request for the default revision names none.
            name, body = "/".join(words[2:4]), b"{}"
            folder = server.folders.get(name)
            if folder and words[4] == "resolve":
                body = folder.joinpath(*words[6:]).read_bytes()
                server.downloaded += ["/".join(words[6:])] * (self.command == "GET")
            elif folder:
                files = {str(p.relative_to(folder)): p for p in folder.rglob("*") if p.is_file()}
                tree = [
                    {
                        "type": "file",
                        "path": key,
                        "size": path.stat().st_size,
                        "oid": oid(path.read_bytes()),
                    }
                    for key, path in files.items()
                ]
                info = {"id": name, "sha": COMMIT, "siblings": [{"rfilename": k} for k in files]}
                body = json.dumps(tree if words[4] == "tree" else info).encode()
            self.send_response(200 if folder else 404)
            self.send_header("X-Repo-Commit", COMMIT)
            self.send_header("ETag", oid(body))
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    def oid(data):
        return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()

    def run(*command, **variables):
        environment = {k: v for k, v in os.environ.items() if not k.startswith("HF_")}
        environment.pop("MANIPAUDIT_LIBERO_ASSETS", None)
        environment.update(
            HF_ENDPOINT=f"http://127.0.0.1:{server.server_port}",
            HF_HOME=str(tmp_path / "hub"),
            HF_HUB_DISABLE_TELEMETRY="1",
            no_proxy="127.0.0.1",
            **variables,
        )
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.folders, server.downloaded, server.run = {}, [], run
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.sims
def test_a_lerobot_data_set_comes_by_name_and_then_works_offline(hub):
    hub.folders["lab/demos"] = SAMPLES / "lerobot" / "v3.0_video"
    command = [sys.executable, "-c", COUNT_DEMOS, "experiment=libero_object", "tasks=[0,1]"]
    assert hub.run(*command, "data.path=lab/demos").stdout == "3\n"
    offline = hub.run(*command, "data.path=lab/demos", HF_HUB_OFFLINE="1")
    assert offline.stdout == "3\n"
    assert "Importing" not in offline.stderr


@pytest.mark.sims
def test_of_a_data_set_with_a_file_for_each_episode_only_those_used_are_downloaded(hub):
    hub.folders["lab/demos"] = SAMPLES / "lerobot" / "v2.1_video"
    command = [sys.executable, "-c", COUNT_DEMOS, "experiment=libero_object", "tasks=[0]"]
    command += ["data.path=lab/demos", "data.gripper=[1,0]", "benchmark.cameras=[agentview]"]
    assert hub.run(*command).stdout == hub.run(*command, HF_HUB_OFFLINE="1").stdout == "2\n"
    assert sorted(Path(file).name for file in hub.downloaded if not file.startswith("meta")) == [
        f"episode_00000{index}.{kind}" for index in (0, 3) for kind in ("mp4", "parquet")
    ]


@pytest.mark.sims
def test_of_the_official_demos_only_the_chosen_tasks_are_downloaded(hub, tmp_path):
    folder = hub.folders["yifengzhu-hf/LIBERO-datasets"] = tmp_path / "official"
    for suite in ("libero_spatial", "libero_object"):
        write_libero(folder / suite, find_benchmark(suite).protocol.tasks[0].name)
    ran = hub.run(sys.executable, "-c", COUNT_DEMOS, "experiment=libero_object", "tasks=[0]")
    assert ran.stdout == "2\n"
    assert [Path(file).parent.name for file in hub.downloaded] == ["libero_object"]


@pytest.mark.sims
def test_assets_come_from_the_hub_when_no_folder_is_named(hub, libero_assets):
    hub.folders["lerobot/libero-assets"] = libero_assets
    ran = hub.run(
        MANIPAUDIT,
        "eval",
        "policy=expert",
        *SHORT,
        "benchmark=libero_object",
        "output=out",
        "--json",
    )
    assert json.loads(ran.stdout)["statuses"] == {"ok": 3}


@pytest.mark.sims
@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["train", "benchmark=libero_goal", "data.path=lab/none", "model.image=false"], "lab/none"),
        (["eval", "policy=random", "benchmark=libero"], "MANIPAUDIT_LIBERO_ASSETS"),
    ],
)
def test_what_the_hub_lacks_gets_one_message(hub, command, message):
    ran = hub.run(MANIPAUDIT, *command, "output=out")
    assert (ran.returncode, ran.stderr.count("\n")) == (2, 1)
    assert message in ran.stderr


def test_a_path_is_not_taken_for_a_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    paths = ["lab/demos", "data/typo", "/lab/demos", "../demos", "demos", "lab/demos/more"]
    assert [path for path in paths if is_hub_name(Path(path))] == ["lab/demos"]
