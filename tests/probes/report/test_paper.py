import csv
import json
import re
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from probes.report.document import Listing
from probes.report.paper import as_latex, as_markdown
from tests.helpers import SAMPLES, write_results
from tests.wandb_logs import history, read_records

ODD = st.text("\\{}$&%#_^~<>|`[]*-\n\r\x00 ab", max_size=12)
OUR_MACROS = r"\\text(backslash|asciitilde|asciicircum|less|greater|bar|asciigrave)\{\}"


@given(ODD)
def test_any_name_stays_one_cell_of_text(name):
    listing = Listing("t", "", ["Task", "Score"], [(name, 1)])
    row = as_latex(listing).splitlines()[-4].removesuffix(" & 1 \\\\")
    assert not set(re.sub(rf"{OUR_MACROS}|\\[&%$#_{{}}]|\{{[][*]?\}}", "", row)) - set("- ab")
    row = as_markdown(listing).splitlines()[2].removeprefix("| ").removesuffix(" | 1 |")
    assert not set(re.sub(r"\\.", "", row)) & set("\\|<>`[]*_$&")


def test_greek_is_spelled_for_pdflatex():
    assert r"$\pi$$_0$ $\omega$ &" in as_latex(Listing("t", "", ["A", "B"], [("π₀ ω", 1)]))


def test_a_figure_takes_no_name_for_mathematics_and_old_files_are_named(cli, tmp_path):
    old, new = (write_results(tmp_path / f"{n}.csv", [n, 1, 0]) for n in (0, 1))
    flags = ["--benchmark=$a_b_c$", "--output", tmp_path / "a.html", "--paper", tmp_path]
    assert cli("report", new, "--baseline", old, *flags).status == 0
    assert (
        "comparisons.tex, significance.pdf" in cli("report", new, *flags, "--json").json["notes"][0]
    )


def test_a_spreadsheet_runs_no_name(cli, tmp_path):
    path = write_results(tmp_path / "a.csv", [1, 0, 1], policy="=1+1")
    assert cli("report", path, "--output", tmp_path / "a.html", "--paper", tmp_path).status == 0
    (row,) = csv.DictReader((tmp_path / "scores.csv").read_text("utf-8-sig").splitlines())
    assert (row["Policy"], row["Score"]) == ("'=1+1", "66.7")


@pytest.mark.sims
def test_files_go_to_the_paper_and_to_wandb(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "offline")
    flags = ["--output", tmp_path / "a.html", "--paper", tmp_path / "paper", "--wandb=mine"]
    written = cli("report", SAMPLES / "format_1", *flags, "--json").json["written"]
    names = {path.name for path in (tmp_path / "paper").iterdir()}
    assert {"scorecard.tex", "judges.md", "drops.csv", "drops.pdf", "significance.pdf"} <= names
    assert (tmp_path / "paper" / "proximity.pdf").read_bytes().startswith(b"%PDF")

    (row,) = history(tmp_path)
    (table,) = tmp_path.glob(f"wandb/offline-run-*/files/{row['report/scorecard.path']}")
    assert [cells[2] for cells in json.loads(table.read_text())["data"]][:2] == [
        "Not tested",
        "Flagged",
    ]
    artifacts = [r.artifact for r in read_records(tmp_path) if r.HasField("artifact")]
    (artifact,) = (each for each in artifacts if each.type == "report")
    assert len(artifact.manifest.contents) == len(written) == len(names) + 1


def test_an_input_is_never_replaced(cli, tmp_path):
    path = write_results(tmp_path / "scores.csv", [1, 0, 1])
    before = path.read_bytes()
    ran = cli("report", path, "--output", tmp_path / "a.html", "--paper", tmp_path)
    assert "would be replaced" in ran.refusal
    assert (path.read_bytes(), (tmp_path / "a.html").exists()) == (before, False)


@pytest.mark.parametrize(
    ("damaged", "content", "advice"),
    [
        ("audit/audit.json", '{"format": 99}', "Upgrade manipaudit"),
        ("audit/audit.json", "{", "audit.json"),
        ("proximity/proximity.json", '{"format": 1}', "proximity.json"),
        ("recorded/videos/reach-v3_0.mp4", "<script>", "not an MP4"),
        ("recorded/interactions/reach-v3_0.json", "[]", "reach-v3_0.json"),
    ],
)
def test_a_damaged_file_is_named(cli, tmp_path, damaged, content, advice):
    (shutil.copytree(SAMPLES / "format_1", tmp_path / "all") / damaged).write_text(content)
    assert advice in cli("report", tmp_path / "all", "--output", tmp_path / "a.html").refusal
