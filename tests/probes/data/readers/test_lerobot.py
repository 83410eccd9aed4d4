"""Data sets that the real lerobot wrote. See tests/samples/README.md."""

import json
import os
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from probes import InputError
from probes.data.readers.lerobot_files import LeRobotFiles
from tests.control_demos import import_demos
from tests.helpers import SAMPLES

LEROBOT = SAMPLES / "lerobot"
NAMES = ["v2.1_image", "v2.1_video", "v3.0_image", "v3.0_video"]


def demos_in(path, *overrides, **options):
    gripper = "[1,0]" if path.name == "v2.1_video" else "null"
    recipe = ["experiment=libero_object", "tasks=[0,1]", f"data.gripper={gripper}"]
    return import_demos(path, *recipe, *overrides, **options)


def copy(name, folder):
    return shutil.copytree(LEROBOT / name, folder / name)


@pytest.mark.parametrize("name", NAMES)
def test_each_frame_and_action_lands_at_its_episode_and_step(name):
    store = demos_in(LEROBOT / name)
    assert [(d.task_key.split()[3], d.episode, d.steps) for d in store.demos] == [
        ("alphabet", 0, 5),
        ("alphabet", 3, 4),
        ("cream", 1, 3),
    ]
    episode, step = np.array([(d.episode, t) for d in store.demos for t in range(d.steps)]).T
    actions = store.column("actions")
    np.testing.assert_allclose(actions[:, 0], (10 * episode + step) / 100, rtol=1e-6)
    np.testing.assert_array_equal(actions[:, 6], np.where(step < 3, -1, 1))
    assert store.column("proprioception")[0, 3] == pytest.approx(np.pi, abs=0.1)
    for camera in ("agentview", "robot0_eye_in_hand"):
        frames = store.column(f"camera_{camera}")
        np.testing.assert_allclose(frames[:, 1, 1].mean(axis=1), 20 + 40 * step, atol=15)
        np.testing.assert_allclose(frames[:, 1, -2].mean(axis=1), 20 + 60 * episode, atol=15)


@pytest.mark.sims
def test_the_usual_conversions_agree_with_the_simulator(libero_assets):
    assert demos_in(LEROBOT / "v3.0_video", try_simulator=True).manifest.source["flip"] == "none"


def test_cameras_are_found_by_name_and_not_by_order():
    usual = demos_in(LEROBOT / "v3.0_image")
    swapped = demos_in(LEROBOT / "v3.0_image", "data.cameras=[wrist_image,image]")
    np.testing.assert_array_equal(
        usual.column("camera_agentview"), swapped.column("camera_robot0_eye_in_hand")
    )


@pytest.mark.parametrize(
    ("name", "overrides", "message"),
    [
        ("v2.1_video", ["data.gripper=null"], r"gripper command of 1.*data\.gripper=\[1,0\]"),
        ("v3.0_video", ["experiment=libero_goal"], "libero_spatial.* libero_goal"),
        (
            "v3.0_video",
            ["benchmark=libero_90", "benchmark.protocol=openvla", "tasks=[7]"],
            "same sentence",
        ),
        ("v3.0_video", ["tasks=[2]"], r"tasks=\[0,1\]"),
        ("v3.0_image", ["data.cameras=[image,wrist]"], "'wrist'.*'wrist_image'"),
        ("v3.0_image", ["benchmark.cameras=[birdview]"], "birdview.* image, wrist_image"),
    ],
)
def test_demos_that_do_not_suit_the_command(name, overrides, message):
    with pytest.raises(InputError, match=message):
        demos_in(LEROBOT / name, *overrides)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("harm", [os.unlink, lambda path: os.truncate(path, 300)])
def test_a_lost_or_cut_file_gives_a_message_or_changes_nothing(tmp_path, name, harm):
    whole = demos_in(LEROBOT / name)
    files = [path.relative_to(LEROBOT / name) for path in (LEROBOT / name).rglob("*.*")]
    refused = 0
    for number, file in enumerate(file for file in files if (LEROBOT / name / file).is_file()):
        root = copy(name, tmp_path / str(number))
        harm(root / file)
        try:
            store = demos_in(root)
        except InputError:
            refused += 1
            continue
        for column in whole.manifest.columns:
            np.testing.assert_array_equal(store.column(column), whole.column(column))
    assert refused >= 5


def test_a_video_that_ends_early_is_never_padded(tmp_path):
    videos = copy("v2.1_video", tmp_path) / "videos" / "chunk-000" / "observation.images.image"
    shutil.copy(videos / "episode_000001.mp4", videos / "episode_000003.mp4")
    with pytest.raises(InputError, match="lacks frame 3 of episode 3"):
        demos_in(tmp_path / "v2.1_video")


def test_rows_out_of_order_and_files_saved_on_windows_give_the_same_demos(tmp_path):
    root = copy("v2.1_image", tmp_path)
    for path in root.glob("data/*/*.parquet"):
        table = pq.read_table(path)
        pq.write_table(table.take(list(range(len(table)))[::-1]), path)
    for path in (root / "meta").iterdir():
        text = path.read_text().replace("pick up", "Pick  up").replace('basket"', 'basket."')
        path.write_text(text + "\n", encoding="utf-8-sig", newline="\r\n")
    for column in ("actions", "camera_agentview"):
        expected = demos_in(LEROBOT / "v2.1_image").column(column)
        np.testing.assert_array_equal(demos_in(root).column(column), expected)


@pytest.mark.parametrize(
    "template", ["/etc/{video_key}", "../{video_key}", "{video_key.__class__}"]
)
def test_a_path_template_stays_within_the_data_set_and_runs_nothing(tmp_path, template):
    info = copy("v3.0_video", tmp_path) / "meta" / "info.json"
    info.write_text(json.dumps({**json.loads(info.read_text()), "video_path": template}))
    with pytest.raises(InputError, match=r"outside|\{video_key.__class__\} is missing"):
        demos_in(tmp_path / "v3.0_video")


@settings(max_examples=60)
@given(
    st.sampled_from(
        ["codebase_version", "fps", "chunks_size", "data_path", "video_path", "features"]
    ),
    st.none() | st.integers(-1, 30) | st.floats() | st.text("{}:*/.0d[]axv_", max_size=8),
)
def test_any_info_gives_the_right_frames_or_one_message(tmp_path_factory, key, value):
    info = copy("v3.0_video", tmp_path_factory.mktemp("info")) / "meta" / "info.json"
    info.write_text(json.dumps({**json.loads(info.read_text()), key: value}))
    try:
        files = LeRobotFiles(info.parents[1])
        (frames,) = files.read(files.episodes[1], ["observation.images.image"])
    except InputError:
        return
    np.testing.assert_allclose(frames[:, 1, 1].mean(axis=1), [20, 60, 100], atol=15)


def test_a_blank_sentence_is_only_another_task(tmp_path):
    tasks = (root := copy("v2.1_video", tmp_path)) / "meta" / "tasks.jsonl"
    rows = [json.loads(line) for line in tasks.read_text().splitlines()]
    tasks.write_text("".join(json.dumps(row) + "\n" for row in [*rows[:2], rows[2] | {"task": ""}]))
    assert len(demos_in(root).demos) == 3
