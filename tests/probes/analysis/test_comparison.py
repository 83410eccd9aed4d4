import shutil

import numpy as np
import pyarrow as pa
import pytest

from probes.analysis import comparison
from probes.records.table import Table, TaskName
from tests.helpers import SHORT, mentions, run_short, write_results
from tests.reporting import edit_json

OLD = np.array([[1, 0, 0, 0, 1], [0, 0, 1, 0, 0]])
NEW = np.array([[1, 1, 1, 1, 1], [1, 1, 0, 1, 0]])


@pytest.fixture
def compare(cli, tmp_path):
    def run(*flags, old=OLD, new=NEW, old_columns=(), **new_columns):
        baseline = write_results(tmp_path / "old.csv", old, **dict(old_columns))
        return cli(
            "compare", baseline, write_results(tmp_path / "new.csv", new, **new_columns), *flags
        )

    return run


def test_a_comparison_worked_by_hand(compare):
    result = compare("--json").json
    assert (result["paired"], result["difference"], result["wins"], result["losses"]) == (
        True,
        0.5,
        6,
        1,
    )
    assert result["z"] == pytest.approx(5 / np.sqrt((3 - 9 / 5 + 4 - 4 / 5) * 5 / 4))
    assert (result["p_exact"], result["bounds"]) == (pytest.approx(8 / 128), [0.5, 0.5])
    assert [task["difference"] for task in result["tasks"]] == [0.6, 0.4]
    assert (result["significant_wald"], result["significant_exact"]) == (True, False)
    assert mentions(compare().out, "z = 2.13", "p = 0.0165", "p = 0.0625", "not shown")


def test_the_order_of_rows_does_not_matter(cli, compare, tmp_path):
    expected = compare("--json").json
    header, *rows = (tmp_path / "new.csv").read_text().splitlines(keepends=True)
    (tmp_path / "new.csv").write_text(header + "".join(reversed(rows)))
    assert cli("compare", tmp_path / "old.csv", tmp_path / "new.csv", "--json").json == expected


@pytest.mark.parametrize(("new", "z", "p"), [(OLD * 0, 0, 0.5), (OLD * 0 + 1, None, 0)])
def test_no_variance_is_still_valid_json(compare, new, z, p):
    result = compare("--json", old=OLD * 0, new=new).json
    assert (result["z"], result["p_wald"]) == (z, p)
    assert result["interval"][0] < result["interval"][1]


def test_errored_and_missing_episodes_are_bounded(compare):
    status = np.where(np.arange(4) == 2, [["ok"], ["timeout"]], "ok")
    result = compare("--json", new=NEW[:, :4], status=status).json
    assert result["difference"] == (7 - 2) / 8
    assert result["bounds"] == [(7 - 3) / 10, (10 - 3) / 10]
    assert (result["candidate"]["errors"], result["candidate"]["missing"]) == (1, 2)
    assert "2 episodes of" in result["notes"][0]
    unpaired = compare("--json", "--unpaired", new=NEW[:, :4], status=status).json
    assert unpaired["bounds"] == pytest.approx([7 / 8 - 0.3, 1 - 0.3])


def test_repeats_of_a_layout_are_flipped_together(compare):
    layout = np.arange(20) // 4
    result = compare("--json", old=OLD[0].repeat(4), new=NEW[0].repeat(4), layout=layout).json
    assert (result["wins"], result["p_exact"]) == (12, pytest.approx(1 / 8))
    assert "repeat 5 layouts" in result["notes"][0]


@pytest.mark.parametrize(
    ("old_columns", "new_columns", "message"),
    [
        (
            {"start_hash": "a"},
            {"start_hash": np.where(NEW, "a", "b")},
            "2 episodes start differently",
        ),
        ({"condition": "official"}, {"condition": "blurred"}, "differ (official and blurred)"),
        ({}, {"condition": "fresh"}, "differ (unnamed and fresh)"),
        ({}, {"split": "validation"}, "differ (test and validation)"),
        ({}, {"episode": np.arange(1, 6)}, "first episode numbers"),
        ({}, {"episode": np.arange(10, 15)}, "share no episode of 0"),
        ({}, {"episode": np.arange(10).reshape(2, 5)}, "share no episode of 1"),
        ({}, {"episode": [1, 2, 3, 5, 6]}, "first episode numbers"),
        ({"seed": np.arange(5)}, {"seed": np.arange(1000, 1005)}, "By their seed, 10 episodes"),
        ({"layout": np.arange(5)}, {"layout": [0, 1, 2, 4, 3]}, "By their layout, 4 episodes"),
    ],
)
def test_episodes_that_are_not_the_same_are_not_paired(compare, old_columns, new_columns, message):
    refusal = compare(old_columns=old_columns, **new_columns).refusal
    assert message in refusal
    assert "add --unpaired" in refusal
    result = compare("--unpaired", "--json", old_columns=old_columns, **new_columns).json
    assert (result["paired"], result["difference"]) == (False, 0.5)


@pytest.mark.parametrize(
    ("old_columns", "new_columns", "message"),
    [
        ({"suite": "libero_goal"}, {"suite": "libero_10"}, "share no task"),
        ({"instruction": [["a"], ["b"]]}, {"instruction": [["c"], ["d"]]}, "share no task"),
        ({"benchmark": "libero_goal"}, {"benchmark": "libero_10"}, "share no task"),
        (
            {"suite": "a", "task": [["task_0"], ["task_1"]]},
            {"suite": "b", "task": [["task_0"], ["task_1"]]},
            "share no task",
        ),
        ({}, {"task": [[1], [2]]}, "numbers its tasks from 0, and"),
        ({}, {"max_score": 5}, "scores 0 to 1, and"),
    ],
)
def test_results_of_two_benchmarks_are_refused(compare, old_columns, new_columns, message):
    assert message in compare("--unpaired", old_columns=old_columns, **new_columns).refusal


def test_a_runs_own_seed_is_shown_and_does_not_stop_the_pairing(compare):
    result = compare("--json", old_columns={"seed": 0}, seed=1).json
    assert result["differences"] == [{"setting": "seed", "baseline": "0", "candidate": "1"}]
    assert result["paired"]
    assert mentions(compare(old_columns={"seed": 0}, seed=1).out, "seed", "0 against 1")


def test_rounds_of_several_seeds_are_taken_together_as_repeats(compare):
    rounds = {"task": 0, "seed": [[0], [1]]}
    for flags in ([], ["--episode-column", "seed+episode"]):
        result = compare(*flags, "--json", old_columns=rounds, **rounds).json
        assert (result["difference"], result["p_exact"]) == (0.5, pytest.approx(1 / 8))
        assert result["seeds"]["candidate"] == [1, 0.6]


def test_an_unfinished_run_is_significant_only_if_its_rest_cannot_undo_that(compare):
    old, new = np.zeros(40, int), np.ones(40, int)
    for done, significant in ((10, False), (35, True)):
        status = np.where(np.arange(40) < done, "ok", "pending")
        ran = compare(old=old, new=new, old_columns={"status": status}, status=status)
        assert mentions(ran.out, "unfinished", "bounds")
        assert ("is a significant gain" in ran.out) == significant
    result = compare(
        "--json", old=old, new=new, status=np.where(np.arange(40) < 4, "ok", "pending")
    ).json
    assert (result["unfinished"], result["undecided"], result["bounds"]) == (True, True, [0.1, 1])


def test_a_shorter_plan_is_not_a_run_with_missing_episodes(compare):
    result = compare("--json", old=np.zeros(50, int), new=np.ones(10, int)).json
    assert (result["significant"], result["missing"]) == (True, 0)


def test_unpaired_repeats_of_a_layout_are_one_unit():
    """Taking these 12 repeats as independent calls about a third of the equal pairs significant."""
    rng, significant = np.random.default_rng(0), 0
    for _ in range(200):
        tables = [
            Table(
                "t",
                None,
                None,
                None,
                1,
                [TaskName("t")],
                np.zeros(288, int),
                score,
                pa.nulls(288, pa.string()),
                pa.array(["ok"] * 288),
                {"layout": pa.array(np.arange(24).repeat(12).astype(str))},
            )
            for score in rng.binomial(1, rng.beta(0.3, 0.3, (2, 24)).repeat(12, axis=1))
        ]
        significant += comparison.compare(*tables, paired=False, alpha=0.05).significant
    assert significant <= 14


def test_another_mix_of_tasks_is_pointed_out(compare):
    result = compare(
        "--unpaired", "--json", task=[[0] * 5, [0, 0, 1, 1, 1]], episode=np.arange(10).reshape(2, 5)
    ).json
    assert "different mixes of tasks" in result["notes"][0]


def test_two_columns_of_one_file(cli, tmp_path):
    path = write_results(tmp_path / "wide.csv", OLD, ours=NEW)
    assert (
        cli("compare", path, path, "--candidate-score-column", "ours", "--json").json["wins"] == 6
    )


def test_two_policies_of_one_file(cli, compare, tmp_path):
    expected = compare("--json", old_columns={"policy": "a b"}, policy="c").json
    both = tmp_path / "both.csv"
    both.write_text((tmp_path / "old.csv").read_text() + (tmp_path / "new.csv").read_text())
    assert "--baseline-where 'policy=a b'" in cli("compare", both, both).refusal
    chosen = ["--baseline-where", "policy=a b", "--candidate-where", "policy=c", "--json"]
    assert cli("compare", both, both, *chosen).json["z"] == expected["z"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    run_short(folder, None, "policy=random")
    return folder


def test_a_seed_that_changed_the_starts_is_refused_in_a_run_and_in_its_export(cli, run, tmp_path):
    run_short(tmp_path / "reseeded", None, "policy=random", "benchmark.seed=1")
    cli("export", run, "--output", tmp_path / "run.csv")
    for baseline in (run, tmp_path / "run.csv"):
        assert (
            "3 episodes start differently"
            in cli("compare", baseline, tmp_path / "reseeded").refusal
        )
    assert cli("compare", run, tmp_path / "run.csv", "--json").json["differences"] == []


def test_another_chunk_length_renderer_and_horizon_are_shown(cli, run, tmp_path):
    changes = ["policy.chunk=2", "benchmark.horizon=9"]
    cli("eval", "policy=random", *SHORT, *changes, f"output={tmp_path}")
    edit_json(tmp_path / "run.json", lambda r: r["environment"]["renderer"].update(backend="egl"))
    rows = cli("compare", run, tmp_path, "--json").json["differences"]
    assert {row["setting"]: (row["baseline"], row["candidate"]) for row in rows} == {
        "executed chunk": ("8", "2"),
        "renderer": ("numpy", "egl"),
        "horizon": ("12", "9"),
    }


@pytest.mark.slow
def test_a_libero_run_pairs_with_other_tools_by_number_or_sentence(cli, tmp_path, libero_assets):
    plan = [
        "benchmark=libero",
        "tasks=[27]",
        "episodes=2",
        "benchmark.horizon=1",
        "benchmark.image_size=16",
        "benchmark.settings.shadows=false",
    ]
    for seed in (0, 7):
        run_short(tmp_path / str(seed), None, "policy=random", *plan, f"benchmark.seed={seed}")
    # The init states are the same, but the seed moves the fixtures.
    assert "start differently" in cli("compare", tmp_path / "0", tmp_path / "7").refusal
    for columns in ({"suite": "libero_goal", "task": 7}, {"task": "Turn on the stove."}):
        theirs = write_results(tmp_path / "theirs.csv", [1, 0], **columns)
        assert cli("compare", tmp_path / "0", theirs, "--json").json["wins"] == 1


def test_unpaired_bounds_leave_out_a_task_that_only_one_side_ran(compare):
    old, new = np.array([[1] * 5, [0] * 5]), np.array([[1, 1, 1, 1, 0]])
    result = compare("--json", "--unpaired", old=old, new=new).json
    assert result["bounds"] == [result["difference"]] * 2 == [-0.2, -0.2]


def test_paired_bounds_name_the_episodes_that_only_one_side_ran(compare):
    status = np.where(np.arange(4) == 2, [["ok"], ["timeout"]], "ok")
    assert "2 episodes are on only one side" in " ".join(
        compare(new=NEW[:, :4], status=status).out.split()
    )


def test_exports_keep_the_settings_in_which_their_runs_differ(cli, run, tmp_path):
    other = shutil.copytree(run, tmp_path / "other")
    edit_json(other / "run.json", lambda r: r["protocol"]["cameras"][0].update(width=999))
    exports = [tmp_path / "a.csv", tmp_path / "b.csv"]
    for folder, export in zip((run, other), exports, strict=True):
        cli("export", folder, "--output", export)
    differences = cli("compare", *exports, "--json").json["differences"]
    assert differences == cli("compare", run, other, "--json").json["differences"] != []
