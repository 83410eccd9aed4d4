import json

import pytest
from PIL import Image

from probes import Reply
from probes.analysis.integrity import is_sentence
from probes.envs import all_benchmarks
from tests.helpers import SAMPLES, mentions, read_lines, run_short, tampered_python
from tests.planted_policies import Reader

FAULTS = ("penetrating", "moving", "solved_idle", "unstable", "duplicates", "shared")
FAULTS += ("not_a_sentence",)

PLANTED = """
    import importlib, dataclasses
    runpy.run_path(sys.argv[1])["load"]()
    toy = importlib.import_module("_manipaudit_envs.toy.simulator").ToySimulator
    errors = importlib.import_module("_manipaudit_envs.errors")
    reset, step, instruction = toy.reset, toy.step, toy.instruction

    def faulty_reset(self, episode):
        self.fault = (episode.task, episode.index)
        if self.fault in (("touch_blue", 5), ("touch_blue", 6)):
            episode = dataclasses.replace(episode, index=0)
        drawn = reset(self, episode)
        if episode.task == "touch_red" and episode.index < 8:
            self._blocks[1, :2] = self._blocks[0, :2] + (0.037, 0)
        if self.fault == ("touch_red", 8):  # This is within the limit.
            self._blocks[1, :2] = self._blocks[0, :2] + (0.0395, 0)
        if self.fault == ("lift_red", 1):
            self._hand[:] = self._blocks[0]
            self._goal = "touch_red"
        return drawn

    def faulty_step(self, action):
        if self.fault == ("touch_green", 2):
            self._blocks[2, 0] += 0.0002  # Slowly, and so only over the whole horizon.
        if self.fault == ("touch_green", 3):
            raise errors.PhysicsError("It blew up.")
        return step(self, action)

    words = {("lift_green", 0): "Lift the red block.", ("lift_blue", 4): "lift_blue view 0 0 100"}
    toy.reset, toy.step = faulty_reset, faulty_step
    toy.instruction = lambda self: words.get(self.fault) or instruction(self)
"""


@pytest.fixture
def inspect(cli, tmp_path):
    given = ["inspect", "benchmark=toy", "workers=1", f"output={tmp_path / 'out'}"]
    return lambda *settings: cli(*given, *settings)


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    return f"benchmark.python={tampered_python(tmp_path_factory.mktemp('planted'), PLANTED)}"


def test_the_toy_is_sound(inspect, tmp_path):
    result = inspect("--json").json
    assert (result["conclusion"], result["starts"], result["faulty"]) == ("cleared", 120, 0)
    assert all(150 < task["spread_mm"] < 312 for task in result["tasks"])  # The square's diagonal.
    assert Image.open(tmp_path / "out" / "starts.png").height > 6 * 160


def test_some_of_the_starts_clear_nothing(inspect):
    assert mentions(inspect("episodes=5").out, "Inconclusive", "other 90")
    assert mentions(inspect("tasks=[0]").out, "Inconclusive", "only 1 of the 6 tasks")
    assert mentions(inspect("episodes=21").refusal, "20 official starts")


def test_each_planted_fault_is_caught(inspect, planted):
    result = inspect(planted, "--json").json
    assert {t["task"]: {f: t[f] for f in FAULTS if t[f]} for t in result["tasks"]} == {
        "touch_red": {"penetrating": 8},
        "touch_green": {"moving": 1, "unstable": 1},
        "touch_blue": {"duplicates": 2},
        "lift_red": {"solved_idle": 1, "shared": 20},
        "lift_green": {"shared": 1},
        "lift_blue": {"not_a_sentence": 1},
    }
    assert (result["conclusion"], result["faulty"]) == ("flagged", 34)
    assert result["tasks"][1]["farthest_mm"] == 8.0


class Fussy(Reader):
    """It gives up where the green block is beside the red one."""

    def _reply(self, observation):
        frame = observation.images["top"]
        overlap = (frame[..., :2].min(axis=2) > frame[..., 2]).any()
        return Reply(give_up=True) if overlap else super()._reply(observation)


def test_a_runs_score_is_compared_within_tasks(inspect, planted, tmp_path):
    settings = [planted, "tasks=[0,3]", "episodes=20", "benchmark.horizon=40"]
    run_short(tmp_path / "run", Fussy(), *settings)
    (score,) = inspect(planted, f"run={tmp_path / 'run'}", "--json").json["scores"]
    assert (score["faulty_episodes"], score["sound_episodes"]) == (28, 12)
    assert (score["compared_tasks"], score["faulty"]) == (1, 20 / 28)
    assert score["difference"] > 0.9
    assert score["p"] < 0.001
    only_faulty = inspect(planted, "tasks=[0]", "episodes=8", f"run={tmp_path / 'run'}")
    assert mentions(only_faulty.out, "0.0% on 8 faulty episodes", "No task has both")


def test_what_is_in_the_cache_is_not_inspected_again(inspect, tmp_path, monkeypatch):
    monkeypatch.setenv("MANIPAUDIT_CACHE", str(tmp_path / "cache"))
    inspect("episodes=2")
    (journal,) = (tmp_path / "cache").glob("starts/*/starts.jsonl")
    rows = read_lines(journal)
    rows[0]["solved_idle"] = True
    journal.write_text("".join(f"{json.dumps(row)}\n" for row in rows) + '{"task": "cut sh')
    assert inspect("episodes=3", "--json").json["faulty"] == 1
    assert len(read_lines(journal)) == 18


def test_another_benchmarks_run_is_refused(inspect, no_simulator):
    assert mentions(inspect(f"run={SAMPLES / 'format_1' / 'run'}").refusal, "metaworld", "toy")


@pytest.mark.parametrize(
    "text",
    [
        "",
        "7",
        "pick_up_the_bowl",
        "KITCHEN SCENE3 turn it on",
        "open {drawer}",
        "put it down.bddl",
        "put the bowl on the plate view 0 0 100 0 0 initstate 3",
        "turn on the stove light 23",
        "turn on the stove level5 sample3",
    ],
)
def test_leftovers_of_names_and_templates_are_no_sentence(text):
    assert not is_sentence(text)


def test_ordinary_instructions_are_sentences():
    tasks = (task for benchmark in all_benchmarks() for task in benchmark.protocol.tasks)
    ordinary = ["Put 2 cups, e.g. mine, 0.5 m apart.", "Stack the R2-D2 toy!", "把碗放在盘子上"]
    assert [t for t in (*ordinary, *(t.instruction for t in tasks)) if not is_sentence(t)] == []
