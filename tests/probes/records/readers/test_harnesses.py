import itertools
import json
import shutil

import pytest

FILES = {
    "openvla": "EVAL-libero_goal-openvla-2026_01_02-03_04_05.txt",
    "vla-eval": "vla_eval_aggregate.json",
    "lerobot": "lerobot_eval_info.json",
    "inspect-robots": "inspect_robots_log.json",
}


@pytest.fixture
def files(shared, tmp_path):
    """One run in four formats, under names that say nothing."""
    folder = shared / "data" / "results"
    return {tool: shutil.copyfile(folder / name, tmp_path / tool) for tool, name in FILES.items()}


@pytest.mark.parametrize("tool", FILES)
def test_each_format_and_its_export_give_the_run(cli, files, tmp_path, tool):
    cli("export", files[tool], "--output", tmp_path / "export.csv")
    for path in (files[tool], tmp_path / "export.csv"):
        summary = cli("summary", path, "--json").json
        assert (summary["episodes"], summary["score"], summary["errors"]) == (
            6,
            0.5,
            int(tool != "lerobot"),
        )
    assert "50.0%" in cli("summary", files[tool]).out


def test_the_formats_pair_episode_for_episode(cli, files):
    for tools in itertools.permutations(FILES, 2):
        ran = cli("compare", *map(files.get, tools), "--json")
        if set(tools) == {"lerobot", "inspect-robots"}:  # One has only numbers, the other words.
            assert "share no task" in ran.refusal
        else:
            assert [ran.json["wins"], ran.json["losses"], ran.json["baseline"]["episodes"]] == [
                0,
                0,
                6,
            ]


def test_runs_that_were_cut_short_say_so(cli, files):
    files["openvla"].write_text(files["openvla"].read_text().partition("Caught exception")[0])
    summary = cli("summary", files["openvla"], "--json").json
    assert (summary["complete"], summary["pending"], summary["planned"]) == (False, 1, 6)
    assert "INCOMPLETE" in cli("summary", files["openvla"]).out
    for tool, change in (
        ("vla-eval", {"partial": True}),
        ("inspect-robots", {"status": "cancelled"}),
    ):
        files[tool].write_text(json.dumps({**json.loads(files[tool].read_text()), **change}))
        assert "not finish" in cli("summary", files[tool]).out


def test_an_edited_or_truncated_file_gets_one_message(cli, files):
    files["lerobot"].write_text(files["lerobot"].read_text().replace('"successes"', '"wins"'))
    assert "'successes'" in cli("summary", files["lerobot"]).refusal
    files["vla-eval"].write_text(files["vla-eval"].read_text()[:999])
    assert "not valid JSON" in cli("summary", files["vla-eval"]).refusal


def test_the_papers_headerless_files(cli, tmp_path):
    (tmp_path / "libero").write_text("0,open the drawer,0,1\n0,open the drawer,1,0\n1,push,0,1\n")
    (tmp_path / "calvin").write_text("0,5\n1,2\n2,0\n3,1\n")
    libero, calvin = (
        cli("summary", tmp_path / name, "--json").json for name in ("libero", "calvin")
    )
    assert [(task["task"], task["score"]) for task in libero["tasks"]] == [
        ("open the drawer", 0.5),
        ("push", 1),
    ]
    assert (calvin["score"], calvin["top_score"], calvin["episodes"]) == (2, 5, 4)
