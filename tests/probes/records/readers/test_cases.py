"""Files that are laid out as real evaluations write them, each with its known right result."""

import csv

import pytest

from tests.helpers import mentions


@pytest.fixture
def run(cli, shared, monkeypatch):
    def in_folder(number, command):
        (folder,) = (shared / "data" / "reader-cases").glob(f"{number:02}-*")
        monkeypatch.chdir(folder)
        return cli(*command.split(), "--json")

    return in_folder


def counts(result):
    sides = (result[side] for side in ("baseline", "candidate"))
    return [(round(side["score"] * side["episodes"]), side["episodes"]) for side in sides]


def count(summary):
    return round(summary["score"] * summary["episodes"]), summary["episodes"], summary["complete"]


@pytest.mark.parametrize(
    ("folder", "files"),
    [
        (1, "rich.log plain.txt"),
        (1, "rich-goal.log plain-goal.txt"),
        (1, "prefixed.log plain.txt"),
        (3, "a.json b.json"),
        (10, "a.json b.json"),
        (10, "a.json b-nested.json"),
        (10, "a.csv b.csv"),
        (15, "nfc.csv nfd.csv"),
    ],
)
def test_the_usual_result(run, folder, files):
    result = run(folder, f"compare {files}").json
    assert (result["paired"], counts(result)) == (True, [(6, 12), (9, 12)])
    assert (result["wins"], result["losses"], result["p_exact"]) == (4, 1, pytest.approx(0.1875))
    assert sorted(task["baseline"] for task in result["tasks"]) == [0.25, 0.5, 0.75]
    assert not result["missing"]
    differences = [tuple(difference.values()) for difference in result["differences"]]
    assert differences == [("horizon", "300", "600"), ("executed chunk", "5", "10")] * (
        folder == 10
    )
    if folder == 1:
        assert all(task["task"].endswith(("plate", "cabinet", "stove")) for task in result["tasks"])


@pytest.mark.parametrize(
    ("folder", "command", "facts"),
    [
        (2, "compare task-2.log task-9.log", ["no task", "top of the cabinet", "on the rack"]),
        (2, "compare tasks-3-4.txt tasks-0-1.txt", ["no task"]),
        (5, "compare seed-1000.json seed-5000.json", ["seed", "1000 in", "5000 in", "--unpaired"]),
        (6, "summary results.json", ["CALVIN", "no chains", "3.0 at epoch 12", "claim"]),
        (7, "summary lfs-pointer.json", ["Git LFS", "git lfs pull"]),
        (7, "summary _result.txt", ["RoboTwin", "0.37", "no episodes", "claim"]),
        (8, "compare rates-a.csv rates-b.csv", ["--unpaired"]),
        (8, "rank wide.csv", ["--wide"]),
        (13, "compare running-a.csv running-b.csv", ["seed", "100 in", "400 in", "--unpaired"]),
    ],
)
def test_refusals(run, folder, command, facts):
    assert mentions(run(folder, command).refusal, *facts)


@pytest.mark.parametrize(
    ("folder", "arguments", "expected", "p", "note"),
    [
        (2, "tasks-3-4.txt eval_info.json", [(2, 8), (3, 8)], 0.5, "12 episodes"),
        (4, "libero_goal_shard0of2.json whole.json", [(5, 6), (5, 6)], 0.75, "shard 0 of 2"),
        (5, "seed-1000.json seed-5000.json --unpaired", [(3, 10), (8, 10)], 0.0349, ""),
        (5, "seed-1000.json seed-1000-other.json", [(3, 10), (8, 10)], 0.03125, ""),
        (8, "rates-a.csv rates-b.csv --unpaired", [(27, 60), (42, 60)], 0.003866, "trials"),
        (
            13,
            "a.csv b.csv --episode-column seed+episode",
            [(3, 12), (10, 12)],
            0.0625,
            "column none",
        ),
        (
            13,
            "a.csv b.csv --episode-column seed+episode --layout-column none",
            [(3, 12), (10, 12)],
            0.0078125,
            "",
        ),
    ],
)
def test_comparisons(run, folder, arguments, expected, p, note):
    result = run(folder, f"compare {arguments}").json
    assert (counts(result), result["p_exact"]) == (expected, pytest.approx(p, rel=1e-3))
    assert note in " ".join(result["notes"]) if note else not result["notes"]


@pytest.mark.parametrize(
    ("folder", "file", "expected", "facts"),
    [
        (4, "libero_goal_shard0of2.json", (5, 6, False), ["shard 0 of 2", "merge"]),
        (12, "cut.txt", (8, 10, False), ["after 2 of the 4 episodes"]),
        (12, "cut-after-task.txt", (6, 8, True), ["2 of libero_goal's 10 tasks"]),
        (12, "whole.txt", (16, 40, True), []),
    ],
)
def test_parts_of_a_run_say_so(run, folder, file, expected, facts):
    summary = run(folder, f"summary {file}").json
    assert (count(summary), bool(summary["notes"])) == (expected, bool(facts))
    assert mentions(" ".join(summary["notes"]), *facts)


def test_a_log_may_begin_with_much_else(run, shared, tmp_path):
    whole = (shared / "data/reader-cases/12-cut-off-log/whole.txt").read_text()
    (tmp_path / "long.txt").write_text("Loading checkpoint shards\n" * 3000 + whole)
    assert run(12, f"summary {tmp_path / 'long.txt'}").json == run(12, "summary whole.txt").json


def test_a_wide_table_is_ranked_in_pairs(run):
    result = run(8, "rank wide.csv --wide").json
    ranked = [(policy["name"], policy["score"]) for policy in result["policies"]]
    assert (result["paired"], ranked) == (True, [("beta", 0.75), ("alpha", 0.5), ("gamma", 0.25)])


def test_assumed_layouts_are_not_exported(run, tmp_path):
    run(13, f"export a.csv --episode-column seed+episode --output {tmp_path / 'out.csv'}")
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert (len(rows), "layout" in rows[0]) == (12, False)
