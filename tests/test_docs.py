"""The quick guides run as written. Every other documented command at least parses."""

import json
import os
import re
import shlex
import shutil
import subprocess

import pytest

import probes
from probes.cli.arguments import parse_arguments
from tests.helpers import MANIPAUDIT, ROOT, mentions

GUIDES = ROOT / "docs" / "guides"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
CONFIGS = {"audit": "Audit", "eval": "Eval", "train": "Train", "proximity": "Proximity"}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [line for line in lines if line.startswith("manipaudit ")]


def follow(guide, folder):
    """In a shell, as a reader would."""
    script = "\n".join(line for line in commands(GUIDES / guide) if "minutes" not in line)
    path = f"{MANIPAUDIT.parent}:{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, "PYTHONPATH": str(folder)}
    return subprocess.check_output(["sh", "-ec", script], cwd=folder, env=environment, text=True)


@pytest.mark.sims
def test_checking_a_claim(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    printed = " ".join(follow("claim.md", tmp_path).split())
    assert mentions(printed, "(6 episodes)", "may or may not")
    assert printed.count("NOT TESTED") == 5
    assert (tmp_path / "claim.html").exists()


@pytest.mark.sims
def test_auditing_your_own_policy(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    assert follow("own-policy.md", tmp_path).count("NOT TESTED") == 4
    assert len(list(tmp_path.glob("runs/try/videos/*.mp4"))) == 2
    assert len((tmp_path / "episodes.csv").read_text().splitlines()) == 11


@pytest.mark.sims
def test_a_new_diagnostic_is_one_module_and_one_line(tmp_path):
    for name in ("configs", "envs", "probes"):
        shutil.copytree(ROOT / name, tmp_path / name)
    (module,), (diff,) = (blocks(GUIDES / "new-diagnostic.md", kind) for kind in ("python", "diff"))
    (line,) = re.findall(r"^\+(.*\n)", diff, re.MULTILINE)
    folder = tmp_path / "probes" / "audit" / "diagnostics"
    (folder / "chance.py").write_text(module)
    registry = folder / "__init__.py"
    registry.write_text(registry.read_text().replace("\n)", f"\n{line})"))

    terminal, brace, rest = follow("new-diagnostic.md", tmp_path).partition("{")
    assert "Chance level: CLEARED" in terminal
    row = json.loads(brace + rest)["scorecards"][0]["diagnostics"][-1]
    assert (row["diagnostic"], row["verdict"]) == ("chance", "not_flagged")
    page = (tmp_path / "runs" / "chance" / "report.html").read_text()
    assert mentions(page, 'data-diagnostic="chance"', 'id="table-chance"', *row["findings"])
    assert (tmp_path / "runs" / "chance" / "paper" / "chance.tex").exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_parse(page):
    for line in commands(page):
        arguments = parse_arguments(shlex.split(line.partition(" | ")[0], comments=True)[1:])
        kind = CONFIGS.get(arguments.command)
        # The guides to adding things need their own code, and other tests run them.
        if kind and not page.name.startswith("new-") and not re.search("--multirun|=PATH", line):
            assert probes.load_config(getattr(probes, f"{kind}Config"), arguments.overrides).output


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


@pytest.mark.sims
def test_finding_why_a_score_is_lower(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    fix = "policy.observation.flip=both 'policy.action.gripper=[1,-1]'"
    assert fix in follow("lower-score.md", tmp_path)
    assert fix in (GUIDES / "lower-score.md").read_text()
    low, mended = (
        probes.summarize(tmp_path / "runs" / name)["score"] for name in ("low", "mended")
    )
    assert low < 0.3 < 0.8 < mended
    assert list(tmp_path.glob("runs/clips/*.mp4"))


RESULTS = ROOT / "docs" / "results"


@pytest.mark.parametrize("export", sorted(RESULTS.glob("*.csv")), ids=lambda path: path.stem)
def test_the_docs_give_the_score_of_the_committed_episodes(cli, export):
    summary = cli("summary", export, "--json").json
    assert (summary["episodes"], summary["complete"], summary["errors"]) == (500, True, 0)
    score = f"**{summary['score']:.1%}**"
    assert f"[{score}](docs/results/{export.name})" in PAGES[0].read_text()
    successes = f"({round(500 * summary['score'])} of 500"
    assert f"{score} {successes}" in (ROOT / "docs" / "libero.md").read_text()


def test_the_committed_run_has_the_exported_episodes(cli):
    summary, exported = (
        cli("summary", RESULTS / name, "--json").json for name in ("libero_goal", "libero_goal.csv")
    )
    assert (summary["official"], summary["complete"]) == (True, True)
    assert exported["tasks"] == summary["tasks"]


@pytest.mark.sims
def test_the_committed_actions_earn_their_outcomes(cli, libero_assets):
    run = RESULTS / "libero_goal"
    chosen = ["--task", "7", "--episode", "0", "--episode", "49", "--workers", "1"]
    assert cli("replay", run, *chosen, "--json").json["reproduced"] == 2
