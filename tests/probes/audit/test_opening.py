"""What a report says first, and how it tells its policies apart and reproduces them."""

import html
import json
import re

import pytest

from probes import AuditConfig, load_config
from tests.helpers import SHORT, mentions
from tests.reporting import wins, write_training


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
