import io
import struct
from functools import partial

import h5py
import numpy as np
import pytest
from PIL import Image

from probes import InputError
from tests.control_demos import (
    ROBOTWIN_CAMERAS,
    change,
    encode_as_opencv,
    import_demos,
    write_robotwin,
)

TASK = "adjust_bottle"
TARGETS, HEAD = "joint_action/vector", "observation/head_camera/rgb"


def imported(path, *overrides, scenes="clean"):
    recipe = [f"experiment=robotwin2_{scenes}", f"tasks=[{TASK}]", "data.stride=1"]
    return import_demos(path, *recipe, *overrides)


def test_an_action_is_the_next_rows_targets_and_episodes_are_in_numeric_order(tmp_path):
    for number in (10, 2, 0):
        write_robotwin(tmp_path, TASK, number=number)
    store = imported(tmp_path, "data.demos=2")
    assert [(d.task_key, d.episode, d.steps) for d in store.demos] == [(TASK, 0, 4), (TASK, 2, 4)]
    np.testing.assert_allclose(store.column("proprioception")[4:, 7], [2, 2.1, 2.2, 2.3])
    np.testing.assert_allclose(store.column("actions")[4:, 7], [2.1, 2.2, 2.3, 2.4])
    np.testing.assert_array_equal(store.column("actions")[4:, 6], [1, 1, 1, 0])


def test_frames_that_opencv_encoded_come_back_as_they_were_rendered(tmp_path):
    cv2 = pytest.importorskip("cv2")
    write_robotwin(tmp_path, TASK, encode=lambda frame: cv2.imencode(".jpg", frame)[1].tobytes())
    store = imported(tmp_path)
    for colour, camera in zip(np.eye(3), ROBOTWIN_CAMERAS, strict=True):
        frames = store.column(f"camera_{camera}")
        np.testing.assert_allclose(frames[:, 4, 4], np.outer([200, 180, 160, 140], colour), atol=3)
        assert frames[:, -4].max() < 3


@pytest.mark.parametrize("is_marked", [True, False])
def test_the_newer_layout_gives_the_same_demo(tmp_path, is_marked):
    older = imported(source := write_robotwin(tmp_path / "older", TASK))
    path = tmp_path / "newer" / "demo_clean" / TASK / "aloha_agilex/data/episode_0000000.hdf5"
    path.parent.mkdir(parents=True)
    parts = {"left_arm": np.s_[:6], "left_ee": [6], "right_arm": np.s_[7:13], "right_ee": [13]}
    with h5py.File(source) as old, h5py.File(path, "w") as new:
        for part, columns in parts.items():
            new[f"state/{part}_joint_states"] = old[TARGETS][:-1][:, columns]
            new[f"action/{part}_joint_states"] = old[TARGETS][1:][:, columns]
        for ours, name in zip(ROBOTWIN_CAMERAS, ("head", "left_wrist", "right_wrist"), strict=True):
            jpegs = list(old[f"observation/{ours}/rgb"][:-1])
            for row, frame in enumerate(older.column(f"camera_{ours}") if is_marked else ()):
                Image.fromarray(frame).save(file := io.BytesIO(), "JPEG", comment=b"XPL-RGB1")
                jpegs[row] = file.getvalue()
            new[f"vision/cam_{name}/colors"] = np.array(jpegs)
    newer = imported(tmp_path / "newer")
    for name in ("actions", "proprioception"):
        np.testing.assert_array_equal(newer.column(name), older.column(name))
    for name in (f"camera_{camera}" for camera in ROBOTWIN_CAMERAS):
        np.testing.assert_allclose(newer.column(name)[:, 4, 4], older.column(name)[:, 4, 4], atol=6)


def test_the_benchmarks_own_setting_is_taken_and_settings_are_never_mixed(tmp_path, caplog):
    write_robotwin(tmp_path, TASK, "aloha-agilex_clean_50", number=1)
    write_robotwin(tmp_path, TASK, "piper_clean_50", number=2)
    assert imported(tmp_path, scenes="randomized").demos[0].episode == 1
    assert "aloha-agilex_clean_50" in caplog.text
    path = write_robotwin(tmp_path, TASK, "aloha-agilex_randomized_500", number=3)
    write_robotwin(tmp_path, "beat_block_hammer", "aloha-agilex_clean_50")
    assert imported(tmp_path).demos[0].episode == 1
    assert imported(tmp_path, scenes="randomized").demos[0].episode == 3
    assert imported(path, scenes="randomized").demos[0].episode == 3
    with pytest.raises(InputError, match="no demos of beat_block_hammer"):
        imported(tmp_path, "tasks=[0,1]", scenes="randomized")
    with pytest.raises(InputError, match="another robot"):
        imported(tmp_path / TASK / "piper_clean_50")
    write_robotwin(tmp_path, TASK, "demo_clean")
    with pytest.raises(InputError, match="both aloha-agilex_clean_50 and demo_clean"):
        imported(tmp_path)


@pytest.mark.parametrize("gripper", [6, 13])
def test_either_gripper_the_wrong_way_round_is_refused(tmp_path, gripper):
    reverse = np.arange(14) == gripper
    change(write_robotwin(tmp_path, TASK), TARGETS, lambda rows: np.where(reverse, 1 - rows, rows))
    with pytest.raises(InputError, match=r"gripper command of 0.*data\.gripper=\[0,1\]"):
        imported(tmp_path)
    converted = imported(tmp_path, "data.gripper=[0,1]").column("actions")
    np.testing.assert_array_equal(converted[:, gripper], [1, 1, 1, 0])


def resized(frames, row, side):
    """Rewrites the size in one JPEG's header."""
    size, claimed = struct.pack(">BHH", 8, 48, 64), struct.pack(">BHH", 8, side, side)
    frames[row] = frames[row].replace(size, claimed, 1)
    return frames


@pytest.mark.parametrize(
    ("key", "alter", "message"),
    [
        (TARGETS, lambda _: None, "has no joint_action/vector"),
        (TARGETS, lambda rows: rows[:, :8], r"actions of shape \(4, 8\)"),
        (TARGETS, lambda rows: rows * np.nan, "NaN"),
        (HEAD, lambda frames: frames[:-1], f"each row of {TARGETS}"),
        (HEAD, lambda frames: np.array([frame[:-30] for frame in frames]), "cut short"),
        (HEAD, partial(resized, row=2, side=9000), "frame 2 .* is not 64 x 48"),
    ],
)
def test_a_bad_file_gets_one_message(tmp_path, key, alter, message):
    change(write_robotwin(tmp_path, TASK), key, alter)
    with pytest.raises(InputError, match=message):
        imported(tmp_path)


def test_a_demo_that_would_decode_to_gigabytes_is_refused_by_its_headers(tmp_path):
    path = write_robotwin(tmp_path, TASK, rows=20)
    change(path, HEAD, partial(resized, row=0, side=9000))
    with pytest.raises(InputError, match="over the limit"):
        imported(tmp_path)


def test_no_decoder_but_jpegs_sees_a_frame(tmp_path):
    write_robotwin(tmp_path, TASK, encode=partial(encode_as_opencv, kind="PNG"))
    with pytest.raises(InputError, match="damaged"):
        imported(tmp_path)


def test_a_folder_without_episodes_says_what_is_wanted(tmp_path):
    with pytest.raises(InputError, match=r"TASK/SETTING/data/episode0\.hdf5"):
        imported(tmp_path)
