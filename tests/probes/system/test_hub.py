"""The hub's real client on a node with no network. A socket that never answers stands in."""

import os
import select
import socket
import subprocess
import sys

import pytest

from probes.models.backbones import load_pretrained
from probes.models.language import _load_pretrained

MINILM = "sentence-transformers/all-MiniLM-L6-v2"


@pytest.fixture
def silent_hub():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        endpoint = f"http://127.0.0.1:{server.getsockname()[1]}"
        yield server, {**os.environ, "HF_ENDPOINT": endpoint, "no_proxy": "127.0.0.1"}


@pytest.mark.sims
def test_cached_models_load_without_the_hub_and_have_their_revisions(silent_hub):
    names = ["facebook/dinov2-small", "timm/resnet18.a1_in1k"]
    revisions = [load_pretrained(name, None, 56).architecture["revision"] for name in names]
    revisions.append(_load_pretrained(MINILM)[1]["revision"])
    assert [len(revision) for revision in revisions] == [40] * 3
    code = f"""
from probes.models import backbones, language
print(*(backbones.load_pretrained(name, None, 56).architecture["revision"] for name in {names}))
print(language._load_pretrained({MINILM!r})[1]["revision"])
"""
    server, environment = silent_hub
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment, timeout=200)
    assert printed.decode().split() == revisions
    with pytest.raises(BlockingIOError):  # Nobody has connected.
        server.accept()


@pytest.mark.parametrize("is_whole", [True, False])
def test_the_hub_is_asked_only_for_a_lerobot_checkpoint_that_lacks_files(
    silent_hub, tmp_path, is_whole
):
    cached, revision = tmp_path / "hub" / "models--someone--act", "a" * 40
    others = ["model.safetensors", "policy_preprocessor.json", "policy_postprocessor.json"]
    files = [f"snapshots/{revision}/{name}" for name in ["config.json", *others * is_whole]]
    for file in ("refs/main", *files):
        (cached / file).parent.mkdir(parents=True, exist_ok=True)
        (cached / file).write_text(revision)
    code = """
from pathlib import Path
from probes.policies.foreign.lerobot import _find_checkpoint, hub
hub.TIMEOUT_SECONDS = 0.2
print(_find_checkpoint(Path("someone/act"))[1])
"""
    server, environment = silent_hub
    environment = {**environment, "HF_HOME": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment, timeout=200)
    was_asked = bool(select.select([server], [], [], 0)[0])
    assert (printed.decode().strip(), was_asked) == (revision, not is_whole)


def test_a_download_gives_up_on_a_silent_hub(silent_hub, tmp_path):
    code = """
from probes.data.readers.hub import download
from probes.system import hub
hub.TIMEOUT_SECONDS = 0.2
download("someone/demos", ["*"])
"""
    environment = {**silent_hub[1], "HF_HOME": str(tmp_path)}
    command = [sys.executable, "-c", code]
    ran = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=200)
    assert "InputError" in ran.stderr.splitlines()[-1]
    assert "Timeout" in ran.stderr.splitlines()[-1]
