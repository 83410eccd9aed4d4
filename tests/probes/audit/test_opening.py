"""What a report says first, and how it tells its policies apart and reproduces them."""

import html
import json
import re
import shutil

import pytest

from probes import AuditConfig, load_config
from tests.helpers import SAMPLES, SHORT, mentions, read_lines
from tests.reporting import edit_json, wins, write_training


@pytest.fixture
def report(cli, tmp_path):
    def run(*arguments):
        ran = cli("report", *arguments, "--output", page := tmp_path / "report.html", "--json")
        return ran.json["scorecards"][0], page.read_text()

    return run


@pytest.mark.parametrize(
    ("scores", "said"),
    [
        ((50, 99), ["99.0%", "100 episodes", "81.0%", "does not prove"]),
        ((99, 50), ["99.0%", "earlier checkpoint", "does not prove"]),
        ((50, 82), ["82.0%", "not shown to be above or below"]),
        ((40, 30), ["40.0%", "earlier checkpoint", "falls short"]),
    ],
)
def test_it_opens_with_this_benchmarks_conclusion_and_its_caveats(report, tmp_path, scores, said):
    card, page = report(write_training(tmp_path / "probe", *map(wins, scores)), "--reference=90")
    first, last = card["summary"]
    assert mentions(first, "metaworld_mt10", *said)
    assert mentions(last, "creeping overfitting", "not tested")
    assert mentions(" ".join(card["caveats"]), "not the official protocol", "scripted demos")
    page = html.unescape(page)
    assert page.index(first) < page.index('id="figure-ladder"') < page.index("<article")


def with_overrides(training, **overrides):
    for path in training.glob("runs/*/run.json"):
        edit_json(path, lambda record: record.update(overrides=overrides))
    return training


@pytest.mark.parametrize(
    ("benchmark", "overrides", "said"),
    [
        ("libero_goal", {"episodes": 10}, "10 episodes of each task in place of 50."),
        ("libero_goal", {"tasks": [0], "split": "validation"}, "1 of the 10 tasks; split="),
        ("calvin_abc_d", {"episodes": 10}, "10 episodes in place of"),
    ],
)
def test_a_reduced_protocol_is_put_in_words(report, tmp_path, benchmark, overrides, said):
    training = write_training(tmp_path / "probe", wins(50), wins(60), benchmark=benchmark)
    card, _ = report(with_overrides(training, **overrides))
    assert said in card["caveats"][0]


@pytest.mark.parametrize(("condition", "is_told"), [("far", False), ("jittered", True)])
def test_one_runs_fewer_tasks_are_not_put_down_to_all(report, tmp_path, condition, is_told):
    probe, other = (
        write_training(tmp_path / name, wins(5), wins(6), condition=name, benchmark="libero_goal")
        for name in ("official", condition)
    )
    card, _ = report(probe, with_overrides(other, tasks=[0]))
    told = [
        caveat.endswith("tasks in some runs.") for caveat in card["caveats"] if "task" in caveat
    ]
    assert told == [True] * is_told


@pytest.mark.parametrize(
    ("moved", "said"),
    [
        ([], ["In 3 of 20 official starts of 1 task, bodies overlap"]),
        ([0, 7], ["4 have a fault; in 3, bodies overlap", "farthest move is 20.0 mm (red)"]),
    ],
)
def test_the_opening_names_the_commonest_fault_of_the_starts(report, tmp_path, moved, said):
    folder = shutil.copytree(SAMPLES / "release_0_2" / "audit" / "starts", tmp_path / "starts")
    starts = read_lines(folder / "starts.jsonl")
    for start in starts[:3]:
        start["overlaps"]["red and green"] = 0.004
    for episode in moved:
        starts[episode]["moves"]["red"] = 0.02
    (folder / "starts.jsonl").write_text("".join(f"{json.dumps(start)}\n" for start in starts))
    card, page = report(folder)
    assert said[0] in card["summary"][0]
    assert mentions(page, "deepest overlap is 4.0 mm (red and green)", *said)


def test_every_policy_has_a_name_of_its_own(report, tmp_path):
    variants = [{}, {"seed": 1}, {"image": False}, {"condition": "jittered"}, {"condition": "far"}]
    for number, variant in enumerate(variants):
        write_training(tmp_path / "all" / str(number), wins(50), wins(60), **variant)
    _, page = report(tmp_path / "all")
    table = page.partition('id="table-scores"')[2].partition("</table>")[0]
    names = re.findall(r'data-heading="Policy">([^<]+)', table)
    assert len(set(names)) == len(variants)
    assert mentions(page, "blind probe", "The same, with model.image=false", 'id="figure-sources"')


def test_an_audit_shows_its_command_and_commit_but_no_path_or_secret(cli, tmp_path):
    settings = [*SHORT, "policy=expert", "diagnostics=[overfitting]", "videos=0"]
    card = cli("audit", *settings, f"output={tmp_path}", "--json").json["scorecard"]
    assert mentions(card["summary"][0], "expert", "3 episodes of toy")
    page = (tmp_path / "report.html").read_text()
    commit = json.loads((tmp_path / "policy" / "run.json").read_text())["commit"]
    assert mentions(page, "policy=expert", "output=PATH", f"replay {tmp_path.name}/policy", commit)
    assert str(tmp_path) not in page

    private = ["policy.target=/home/me/a.py:A", "policy.arguments.key=SECRET", "output=/home/me"]
    private += ["policy.address=ws://host/?token=SECRET", "probe.model.backbone=/home/me/dino"]
    command = load_config(AuditConfig, ["benchmark=libero_goal", "policy=openpi", *private]).command
    assert not re.search("SECRET|/home|host", " ".join(command))
