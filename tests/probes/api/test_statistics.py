import json
import pickle
import subprocess
import sys

import numpy as np
import pytest

import probes
from probes import InputError
from tests.helpers import ROOT, SAMPLES, mentions, write_results

BLIND, PROBE, TABLE = (ROOT / "examples" / f"{name}.csv" for name in ("blind", "probe", "table"))
TRAINING = SAMPLES / "format_1" / "training"


@pytest.mark.parametrize(
    ("command", "arguments", "flags", "typed"),
    [
        (
            "claim",
            [97.0, np.float64(98.2)],
            {"benchmark": "libero_goal", "unpaired": True, "seeds": None},
            ["--baseline=97.0", "--score=98.2", "--benchmark=libero_goal", "--unpaired"],
        ),
        (
            "claim",
            ["79.2±1.0", "83.9±6.0"],
            {"seeds": 3, "standard_error": False},
            ["--baseline=79.2±1.0", "--score=83.9±6.0", "--seeds=3"],
        ),
        ("power", [80], {"gap": 10, "tasks": 10}, ["--baseline=80", "--gap=10", "--tasks=10"]),
        ("compare", [BLIND, str(PROBE)], {"alpha": 0.01}, [BLIND, PROBE, "--alpha=0.01"]),
        ("rank", [[BLIND, PROBE]], {}, [BLIND, PROBE]),
        ("select", [BLIND, PROBE], {"folds": 2}, [BLIND, PROBE, "--folds=2"]),
        (
            "leaderboard",
            [TABLE],
            {"score_column": "success", "benchmark": "libero_10", "seeds": 3},
            [TABLE, "--score-column=success", "--benchmark=libero_10", "--seeds=3"],
        ),
    ],
)
def test_a_function_gives_and_shows_what_its_command_does(
    cli, tmp_path, command, arguments, flags, typed
):
    if command == "select":  # It wants distinct steps, or none.
        typed[:2] = arguments = [write_results(tmp_path / f"{n}.csv", [n, 1, 0, 1]) for n in (0, 1)]
    result = getattr(probes, command)(*arguments, **flags)
    assert result == json.loads(json.dumps(result)) == cli(command, *typed, "--json").json
    assert repr(result) == cli(command, *typed).out.rstrip()
    assert "<p>" in result._repr_html_() or "<table" in result._repr_html_()
    key = next(iter(result))
    assert getattr(pickle.loads(pickle.dumps(result)), key) == result[key]


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda: probes.claim(97, 98, benchmark="libero_goal", seed=3), "seed"),
        (lambda: probes.claim(97, 98, benchmark="libero_goal", alpha=2), "alpha"),
        (lambda: probes.claim(0.97, 0.98, benchmark="libero_goal"), "unit"),
        (lambda: probes.power(80), "gap"),
        (lambda: probes.rank(), "PATH"),
        (lambda: probes.compare([1, 0], PROBE), "list"),
        (lambda: probes.compare(*map(probes.load_results, (BLIND, PROBE)), where="a=b"), "read"),
        (lambda: probes.load_results("-absent.csv"), "-absent.csv"),
    ],
)
def test_bad_input_raises_and_never_exits(call, named):
    with pytest.raises(InputError, match=named):
        call()


def test_loaded_results_keep_their_choice_of_rows(tmp_path):
    scores, names = [[1, 0, 0, 0], [1, 1, 1, 0]], [["<i>old</i>"], ["new"]]
    path = write_results(tmp_path / "both.csv", scores, task="a", policy=names)
    both, new = probes.load_results(path), probes.load_results(path, where={"policy": "new"})
    old = probes.load_results(path, where="policy=<i>old</i>")
    assert (len(both), len(new)) == (8, 4)
    assert probes.compare(old, new).difference == 0.5
    assert probes.rank(both) == probes.rank(path)
    assert "<i>" not in both._repr_html_() + probes.rank(both)._repr_html_()
    with pytest.raises(InputError, match="policy"):
        probes.compare(both, new)
    frame = both.to_pandas()
    assert frame.groupby("policy")["score"].mean().to_dict() == {"<i>old</i>": 0.25, "new": 0.75}
    assert frame["episode"].tolist() == [0, 1, 2, 3] * 2


def test_a_pending_episode_is_no_failure_in_pandas(tmp_path):
    path = write_results(tmp_path / "a.csv", [1, 0], status=["ok", "pending"])
    assert probes.load_results(path).to_pandas()["score"].mean() == 1


def test_an_export_names_its_policy_and_reads_back_as_one(cli, tmp_path, trained):
    assert cli("export", trained, "--output", tmp_path / "a.csv").status == 0
    row = probes.load_results(trained).to_pandas().iloc[0]
    method = json.loads((trained / "runs/step_0000020/run.json").read_text())["method"]
    assert (row.policy, row.weights_hash) == ("probe at step 20", method["checkpoint_sha256"])
    assert mentions((tmp_path / "a.csv").read_text(), row.policy_hash, row.weights_hash, "scripted")
    assert probes.compare(trained, tmp_path / "a.csv").wins == 0


def test_none_imports_torch():
    code = f"""
import sys, probes
from probes import claim, compare, leaderboard, load_results, power, rank, select
compare(load_results({str(BLIND)!r}), {str(PROBE)!r})._repr_html_()
rank({str(BLIND)!r}, {str(PROBE)!r}), select({str(TRAINING)!r}), power(80, 90)
leaderboard({str(TABLE)!r}, score_column="success", benchmark="libero_10"), claim(80, 90, tasks=1, trials=10)
assert not sys.modules.keys() & {{"torch", "hydra", "wandb"}}
"""  # noqa: E501
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.sims
def test_the_notebook_runs(tmp_path, monkeypatch):
    import nbclient
    import nbformat

    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    notebook = nbformat.read(ROOT / "examples" / "check_a_table.ipynb", as_version=4)
    nbclient.NotebookClient(notebook).execute(cwd=ROOT / "examples")
    shown = [out.get("data", {}) for cell in notebook.cells for out in cell.get("outputs", ())]
    assert mentions(shown[0]["text/html"], "<table", "not significant", "over seeds")
    assert not any("\x1b" in data.get("text/plain", "") for data in shown)
    assert any("image/png" in data for data in shown)
