import json
import os
import random
import shutil
import subprocess
import sys

import numpy as np
import pytest

from probes import Reply
from probes.data.readers.lerobot_files import LeRobotFiles
from probes.judges.clips import read_video
from probes.judges.negatives import corrupt
from probes.judges.sets import clip_path, read_set
from tests.helpers import MANIPAUDIT, SAMPLES, Scripted, outcomes, run_short
from tests.judging import write_store


@pytest.fixture
def build(cli, tmp_path):
    def run(*arguments, name="set"):
        ran = cli("judge", "build", *arguments, "--output", tmp_path / name, "--json")
        assert ran.status == 0, ran.err
        return ran.json, read_set(tmp_path / name)

    return run


def levels(labelled, item):
    return np.array([frame.mean() for frame in read_video(clip_path(labelled.folder, item.clip))])


def test_each_demo_gets_one_negative_and_the_kinds_take_turns(tmp_path, build):
    built, labelled = build(write_store(tmp_path / "demos", 12), "--episodes", 8)
    assert built["kinds"] == {"truncate": 2, "mismatch": 2, "shuffle": 2, "reverse": 2}
    for demo, copy in zip(labelled.items[::2], labelled.items[1::2], strict=True):
        assert (demo.label, copy.label, copy.group) == (True, False, demo.id)
        assert demo.frames == copy.frames == copy.source_frames  # So that no frame repeats.
        whole, seen = levels(labelled, demo), levels(labelled, copy)
        reached = (seen[-1] - whole[0]) / (whole[-1] - whole[0])
        assert (copy.task != demo.task) == (copy.failure_mode == "mismatch")
        assert (np.diff(seen) > -3).all() == (copy.failure_mode in ("truncate", "mismatch"))
        low, high = {"truncate": (0.2, 0.6), "mismatch": (1, 1)}.get(
            copy.failure_mode, (-0.02, 0.34)
        )
        assert low <= reached <= high


@pytest.mark.sims
def test_the_same_seed_builds_the_same_set_in_another_process(tmp_path, build):
    demos = write_store(tmp_path / "demos", 30, tasks=6)
    command = [MANIPAUDIT, "judge", "build", demos, "--episodes=12", "--output"]
    for name in "12":
        subprocess.run(
            [*command, tmp_path / name], check=True, env={**os.environ, "PYTHONHASHSEED": name}
        )
    first, second = ({p.name: p.read_bytes() for p in (tmp_path / n).rglob("*.*")} for n in "12")
    assert first == second
    assert (
        build(demos, "--episodes=12", "--seed=1")[0]["id"] != read_set(tmp_path / "1").manifest.id
    )


def test_a_copy_that_might_still_succeed_is_not_made(tmp_path, build):
    there_and_back = write_store(tmp_path / "a", 4, tasks=1, shape=lambda x: np.sin(np.pi * x))
    assert build(there_and_back, "--negatives", "reverse", "truncate")[0]["kinds"] == {
        "truncate": 4
    }
    done_early = write_store(tmp_path / "b", 4, tasks=1, shape=lambda x: np.minimum(1, 5 * x))
    built, _ = build(done_early, "--negatives", "truncate", "mismatch", "reverse", name="b_set")
    assert built["kinds"] == {"reverse": 4}
    assert any("truncate or mismatch" in note for note in built["notes"])
    texts = ["Open the drawer.", "open the top drawer and put the bowl inside"]
    assert corrupt("mismatch", [None] * 5, texts[1], texts, random.Random(0)) is None


@pytest.fixture(scope="module")
def filmed(tmp_path_factory):
    """Six episodes of touch_red, of which the even ones replay the expert's actions."""
    expert, folder = tmp_path_factory.mktemp("expert"), tmp_path_factory.mktemp("runs") / "reach"
    plan = ["episodes=6", "benchmark.horizon=40"]
    run_short(expert, None, *plan, "policy=expert", "interactions=true")

    def replay(request, number):
        path = expert / "interactions" / f"touch_red_{number}.json"
        turns = json.loads(path.read_text())["turns"]
        return None if number % 2 else Reply([a for turn in turns for a in turn["actions"]])

    run_short(folder, Scripted(replay), *plan, "videos=6")
    assert [row["score"] for row in outcomes(folder)] == [1, 0] * 3
    return folder


def test_a_run_gives_real_failures_with_the_simulators_labels(filmed, build, cli, tmp_path):
    built, labelled = build(filmed)
    assert (built["successes"], built["kinds"]) == (3, {"real": 3})
    assert all(item.label == (int(item.id[-1]) % 2 == 0) for item in labelled.items)
    assert {item.task for item in labelled.items} == {outcomes(filmed)[0]["instruction"]}
    build(filmed, "--natural-length", name="natural")
    cut, natural = (cli("judge", "score", tmp_path / n, "--json").json for n in ("set", "natural"))
    assert [baseline["accuracy"] for baseline in cut["baselines"]] == [0.5, 0.5]
    assert [baseline["accuracy"] for baseline in natural["baselines"]] == [0.5, 1]
    assert "clip length" in natural["notes"][-1]


def test_an_unreadable_video_or_an_empty_episode_is_named_and_counted(filmed, build, tmp_path):
    videos = shutil.copytree(filmed, tmp_path / "reach") / "videos"
    (videos / "touch_red_0.mp4").write_bytes((videos / "touch_red_0.mp4").read_bytes()[:900])
    (videos / "touch_red_1.mp4").unlink()
    demos = write_store(tmp_path / "demos", 3, frames=lambda index: 1 if index == 2 else 9)
    built, _ = build(tmp_path / "reach", demos, "--all")
    reasons = {row["id"]: row["reason"] for row in built["skipped"]}
    assert list(reasons) == ["reach:touch_red:ep0", "reach:touch_red:ep1", "demos:touch_red:ep1"]
    assert all(
        word in why
        for word, why in zip(("damaged", "missing", "empty"), reasons.values(), strict=True)
    )
    assert (built["items"], built["unlabelled"]) == (6, 2)
    assert [row["label"] for row in built["skipped"]] == [True, False, None]


@pytest.mark.parametrize("sample", ["v2.1_image", "v2.1_video", "v3.0_image", "v3.0_video"])
def test_lerobot_data_sets_build(build, sample):
    built, labelled = build(SAMPLES / "lerobot" / sample, "--all", "--natural-length")
    episodes = LeRobotFiles(SAMPLES / "lerobot" / sample).episodes
    assert not built["skipped"]
    assert [(i.id, i.task, i.frames) for i in labelled.items] == [
        (f"{sample}:ep{e.index}", e.task, e.length) for e in episodes
    ]


def test_a_ground_truth_file_gives_robot_eval_benchs_items(tmp_path, build, cli):
    root = SAMPLES / "lerobot"
    lengths = [episode.length for episode in LeRobotFiles(root / "v3.0_video").episodes]
    labels = {"ep0": True, "ep0#truncate": None, "ep1": False, "ep1#truncate": False}
    episodes = {f"me/v3.0_video:{key}": {"label": label} for key, label in labels.items()}
    entry = {"task": "A better text.", "config": {"seed": 3}, "episodes": episodes}
    (path := tmp_path / "ground_truth.json").write_text(json.dumps({"me/v3.0_video": entry}))
    built, labelled = build(path, "--root", root)
    rng = random.Random(3)
    cuts = [max(1, int(length * rng.uniform(0.3, 0.6))) for length in lengths[:2]]
    assert [(i.id.partition(":")[2], i.label, i.frames) for i in labelled.items] == [
        ("ep0", True, lengths[0]),
        ("ep1", False, lengths[1]),
        ("ep1#truncate", False, cuts[1]),
    ]
    assert {item.task for item in labelled.items} == {"A better text."}
    assert [row["id"] for row in built["skipped"]] == ["me/v3.0_video:ep0#truncate"]
    assert "--root" in cli("judge", "build", path, "--seed=1", "--output", tmp_path / "x").refusal


def test_overrides_change_texts_and_labels_and_exclude_a_demo_with_its_copy(tmp_path, build, cli):
    demos = write_store(tmp_path / "demos", 3, tasks=1)
    rows = ["Item;Task;Label", "demos;Touch it;", "demos:touch_red:ep0;;exclude"]
    rows += ["demos:touch_red:ep1;'=odd;", "demos:touch_red:ep2#truncate;;Success"]
    (path := tmp_path / "fixes.csv").write_text("\r\n".join(rows), "utf-8-sig")
    arguments = [demos, "--negatives=truncate", "--overrides", path]
    built, labelled = build(*arguments)
    assert {item.id.rpartition(":")[2]: (item.task, item.label) for item in labelled.asked} == {
        "ep1": ("=odd", True),
        "ep1#truncate": ("=odd", False),
        "ep2": ("Touch it", True),
        "ep2#truncate": ("Touch it", True),
    }
    assert built["excluded"] == 2
    path.write_text("item,label\ndemos:ep7,failure\n")
    assert "'demos:ep7'" in cli("judge", "build", *arguments, "--output", tmp_path / "x").refusal


def test_overrides_apply_before_the_pairs_are_drawn(tmp_path, cli):
    def draw(name, *flags):
        cli("judge", "build", demos, "--episodes=2", "--output", tmp_path / name, *flags)
        return read_set(tmp_path / name).asked

    demos = write_store(tmp_path / "demos", 6, tasks=1)
    first, second = (item.id for item in draw("plain") if item.label)
    (path := tmp_path / "fixes.csv").write_text(f"item,label\n{first},exclude\n{second},failure\n")
    items = draw("corrected", "--overrides", path)
    assert [item.label for item in items] == [True, False] * 2
    assert not {first, second} & {item.id.partition("#")[0] for item in items}


def test_rewording_a_task_does_not_make_it_another(tmp_path, build):
    (path := tmp_path / "fixes.csv").write_text("item,task\ndemos:touch_red:ep0,Go to the target")
    built, _ = build(write_store(tmp_path / "demos", 4, tasks=1), "--overrides", path)
    assert "mismatch" not in built["kinds"]


def test_a_set_is_frozen(tmp_path, build, cli):
    built, _ = build(demos := write_store(tmp_path / "demos", 4))
    assert build(demos)[0] == built
    again = ["judge", "build", demos, "--output", tmp_path / "set"]
    assert "seed was 0, now 1" in cli(*again, "--seed=1").refusal
    assert "a demo store" in cli(*again[:-1], demos).refusal
    items = tmp_path / "set" / "items.jsonl"
    items.write_text(items.read_text().replace("false", "true", 1))
    assert "items.jsonl" in cli("judge", "score", tmp_path / "set").refusal


PEAK = """
import resource, sys
from probes.cli.main import main
assert main(sys.argv[1:]) == 0
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


@pytest.mark.sims
def test_memory_stays_flat_at_ten_times_the_episodes(tmp_path):
    peaks = []
    for count in (3, 30):  # Of 4 MB each.
        demos = write_store(tmp_path / f"demos{count}", count, size=256)
        command = [
            "judge",
            "build",
            demos,
            f"--episodes={count}",
            "--output",
            tmp_path / str(count),
        ]
        peaks.append(
            int(subprocess.check_output([sys.executable, "-c", PEAK, *command]).split()[-1])
        )
    assert peaks[1] - peaks[0] < 30 * 1024
