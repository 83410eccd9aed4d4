"""Anyone's table of episodes."""

import csv
import io
import json
import os
import re
import shutil
import subprocess

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from probes import InputError, summarize
from probes.records.export import export_episodes
from probes.records.readers import read_tables
from probes.records.readers.columns import ReadOptions
from probes.records.readers.files import read_sheet
from tests.helpers import MANIPAUDIT, SAMPLES, mentions, read_lines
from tests.reporting import edit_json

CLEAN = "task,episode,success\ncafé,0,1\ncafé,1,0\ncafé,2,1\nmug,0,0\nmug,1,1\n"
RECORDS = [
    {"task": task, "episode": int(episode), "success": success == "1"}
    for task, episode, success in (line.split(",") for line in CLEAN.splitlines()[1:])
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "results"


def episodes_in(path, **options):
    (table,) = read_tables(path, ReadOptions(**options))
    rows = zip(table.task, table.episode.to_pylist(), table.score.tolist(), strict=True)
    return [(str(table.tasks[task]), episode, score) for task, episode, score in rows]


EXPECTED = [(row["task"], str(row["episode"]), int(row["success"])) for row in RECORDS]


def with_scores(yes, no, text=CLEAN):
    return text.replace(",1\n", f",{yes}\n").replace(",0\n", f",{no}\n")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", "\t"),
        CLEAN.replace("task", '"Task\nname"'),
        "sep=;\n" + with_scores("1.0", "0.0").replace(",", ";").replace(".", ","),
        "Success of each episode, by task\nSuccess,,\n\n" + CLEAN + ",,\n\n# The end\n",
        with_scores("TRUE", "FALSE"),
        with_scores("yes", "No"),
        with_scores("100%", "0 %"),
        CLEAN.replace("\n", "\r"),
        f"```csv\n{CLEAN}```\n",
        CLEAN.replace(",", " , ").replace("task", "Task Name").replace("success", "Success?"),
        CLEAN.replace("episode,success", "eval_trial_no,is_successful").replace("é,1,", "é,1.0,"),
        with_scores("1,0.3,55", "0,1,220").replace("success", "success,reward,episode_length"),
        CLEAN.replace("mug,0", "task,episode,success\nmug,0"),
        "".join(json.dumps(row) + "\n" for row in RECORDS),
        "".join(json.dumps(row) + "\n\n" for row in RECORDS).replace("true", "1", 1),
        json.dumps(
            [{**row, "success": None, "metrics": {"success": row["success"]}} for row in RECORDS]
        ),
        json.dumps({"success": True, "log": [{"line": 1}], "rollouts": RECORDS}, indent=1),
        with_scores("success", "failure").replace(",success", ",result", 1),
        "".join(json.dumps(row) + "\n  \n" for row in RECORDS),
    ],
)
def test_files_as_people_save_them(path, text):
    path.write_bytes(text.encode())
    assert episodes_in(path) == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_encodings(path, encoding):
    path.write_text(CLEAN, encoding, newline="\r\n")
    assert episodes_in(path) == EXPECTED


@given(
    st.lists(
        st.sampled_from(["café", "öffne die Tür", "niño\u2019s cup", "±5 °C", "x"]), min_size=1
    ),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"]),
)
def test_names_survive_every_encoding(tmp_path_factory, names, encoding):
    path = tmp_path_factory.getbasetemp() / "encoded"
    path.write_text("task,success\n" + "".join(f"{name},1\n" for name in names), encoding)
    assert read_sheet(path, ReadOptions().recognise).texts("task") == names


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("task,success_rate,trials\na,0.67,3\nb,1,2\n", (4, 5)),
        ("task,success_percent,n_episodes\na,1,100\n", (1, 100)),
        ("task,success_rate,trials\na,50%,4\n", (2, 4)),
        ("task,successes,trials\na,3,4\nb,0,1\n", (3, 5)),
        ("task,success_rate,trials\na,0.33,250\n", "does not say how many"),
        ("task,success_rate,trials\na,0.41,4\n", "does not say how many"),
        ("task,successes,trials\na,5,4\n", "5 successes in 4"),
        ("task,seed,success_rate,trials\na,0,0.5,4\na,1,0.5,4\n", "already has a row"),
        ("task,successes,trials\na,1,4000000\nb,1,4000000\n", "limit"),
    ],
)
def test_a_row_for_each_task_gives_its_counts_or_a_refusal(cli, path, rows, expected):
    path.write_text(rows)
    ran = cli("summary", path, "--json")
    if isinstance(expected, str):
        assert expected in ran.refusal
    else:
        assert (ran.json["score"], ran.json["episodes"]) == (expected[0] / expected[1], expected[1])


def test_control_characters_in_a_name_reach_no_output(cli, path, tmp_path):
    path.write_text('task,episode,success\n"a\x1b[2J\x07\u202e\nScore: 100%",0,1\n')
    cli("export", path, "--output", tmp_path / "out.csv")
    cli("report", path, "--output", tmp_path / "out.html")
    files = [(tmp_path / name).read_text() for name in ("out.csv", "out.html")]
    for text in (*files, cli("summary", path).out):
        assert "a?[2J?? Score: 100%" in text


@given(st.lists(st.lists(st.text('a1 ,"é#\n', max_size=3), min_size=2, max_size=2), min_size=1))
def test_a_regular_file_reads_as_it_does_under_a_title(tmp_path_factory, rows):
    path, text = tmp_path_factory.getbasetemp() / "regular", io.StringIO()
    csv.writer(text).writerows([["task", "success"], *rows])
    for title in ("", "A title\n"):
        path.write_bytes((title + text.getvalue()).encode())
        sheet = read_sheet(path, ReadOptions().recognise)
        cells = zip(*(column.to_pylist() for column in sheet.columns), strict=True)
        assert list(cells) == [tuple(cell.strip() for cell in row) for row in rows]
        assert sheet.numbers[-1] == len(rows) + 1 + bool(title)


def test_parquet_and_xlsx(path):
    pq.write_table(pa.Table.from_pylist([{**row, "actions": [0.1]} for row in RECORDS]), path)
    assert episodes_in(path) == EXPECTED
    book = openpyxl.Workbook()
    for row in (
        ["Our results"],
        [],
        [None, *RECORDS[0]],
        *([None, *row.values()] for row in RECORDS),
    ):
        book.active.append(row)
    book.save(path)
    assert episodes_in(path) == EXPECTED
    book.copy_worksheet(book.active).title = "Other"
    book.save(path)
    with pytest.raises(InputError, match=r"Sheet, Other.*--sheet"):
        episodes_in(path)
    assert episodes_in(path, page="Other") == EXPECTED
    os.truncate(path, 900)
    with pytest.raises(InputError, match="is damaged"):
        episodes_in(path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("mug,1", "mug,00", "row 6: episode 0 .*row 5"),
        ("mug,0,0", "mug,0,", "row 5: success is empty"),
        ("mug,0,0", "mug,0,NaN", "row 5: success is empty"),
        ("mug,0,0", "mug,0,2", "row 5: success is 2.* 0 to 1.*--max-score"),
        ("mug,0,0", "mug,0,-1", "row 5: success is -1.* 0 to 1"),
        ("mug,0,0", "mug,0,97.2%", "row 5: success is 97.2%.*leaderboard"),
        ("mug,0,0", "mug,0,maybe", "row 5: success is 'maybe'"),
        ("mug,0,0", ",0,0", "row 5: task is empty"),
        ("mug,0,0", "mug,,0", "row 5: episode is empty"),
        ("mug,0,0", '"mug,0,0', "row 5: .*quotes"),
        ("mug,1,1", "Total,5,1", "row 6: 'Total'"),
        (CLEAN, "policy,success\nours,1\n,0\n", "row 3: policy is empty"),
        (CLEAN, '{"success_rate": 1.0}', "success_rate .*claim"),
        (CLEAN, "task,num_episodes,success\na,5,1\n", "success .*claim"),
        (CLEAN, '{"success": [false], "reward": 1}', r"success is '\[\.\.\.\]'"),
        (
            CLEAN,
            '[{"m": {"algo": "a"}, "success": 1}, {"m": {"algo": "b"}, "success": 0}]',
            "2 values of m.algo",
        ),
        (CLEAN, "object,good\ncup,failure\ncup,success\n", "one of: object, good"),
        (CLEAN, "cup,1,success\ncup,2,failure\n", "one of: 1, 2, 3"),
        (CLEAN, "0,1\n1,0\n", "--max-score 1.*--max-score 5"),
        ("success", "good", "--score-column .*task, episode, good"),
        ("episode,", "Success,", "two columns named"),
        ("task,", "policy,", r"policy \(café, mug\)"),
        ("task,", "condition,", "--where 'condition=café'"),
        (CLEAN, "task,success\n", "no rows"),
        (CLEAN, "success\n1\n\n0\n", "row 3: success is empty"),
        (CLEAN, "", "is empty"),
        (CLEAN, '{"success": 1}\n{"success": 0}\n{"succ', "line 3: not valid JSON"),
    ],
)
def test_what_cannot_be_read_gets_its_row_and_a_fix(cli, path, old, new, message):
    path.write_text(CLEAN.replace(old, new))
    assert re.search(message, cli("summary", path).refusal)


def test_flags_name_the_columns_and_choose_the_rows(cli, path):
    path.write_text("who,what,which,stage\nus,a,0,3\nus,a,1,2\nthem,a,0,0\n")
    named = [
        "--score-column",
        "Stage",
        "--task-column",
        "what",
        "--episode-column",
        "which",
        "--max-score",
        "3",
    ]
    assert "row 2" in cli("summary", path, *named).refusal
    assert "2 values of who" in cli("summary", path, *named, "--policy-column", "who").refusal
    assert cli("summary", path, *named, "--where", "who=us", "--json").json["score"] == 2.5
    assert "us, them" in cli("summary", path, *named, "--where", "who=me").refusal


def test_a_value_that_says_success_is_not_taken_for_the_header(path):
    path.write_text("object,outcome\ncup,failure\ncup,success\ncup,success\ncup,failure\n")
    assert [summarize(path)[key] for key in ("episodes", "score")] == [4, 0.5]


def test_nothing_is_pooled_silently(cli, path):
    path.write_text("who,ckpt,light,success\na,1,dim,1\na,1,bright,1\na,1,dim,0\na,2,dim,0\n")
    assert "2 values of ckpt" in cli("summary", path, "--policy-column", "who").refusal
    assert "'light'" in cli("summary", path, "--where", "ckpt=1").out
    assert "export" in cli("summary", SAMPLES / "format_1" / "run", "--where", "a=b").refusal


def test_summary_needs_no_episode_column_and_pairing_does(cli, path):
    path.write_text("reward\n1\n0\n1\n1\n")
    assert summarize(path)["score"] == 0.75
    assert "'reward'" in cli("summary", path).out
    assert "--episode-column" in cli("compare", path, path).refusal


def test_errors_stay_in_the_denominator_and_measurements_are_not_errors(path):
    path.write_text("success,error\n1,\n0,None\n1,0.02\n0,False\n,Timeout\n0,1.0\n0,no_error\n")
    assert [summarize(path)[key] for key in ("episodes", "errors", "score")] == [7, 2, 2 / 7]


def test_a_non_breaking_space_makes_no_new_task_and_an_ascii_terminal_works(path):
    path.write_text("task,success\nle café,1\nle\xa0café,0\n")
    ascii_only = {**os.environ, "PYTHONIOENCODING": "ascii"}
    printed = subprocess.check_output([MANIPAUDIT, "summary", path], env=ascii_only, text=True)
    assert printed.count("le caf?") == 1


def test_a_file_past_the_limit_is_refused_unread(cli, path):
    path.touch()
    os.truncate(path, 513 * 2**20)
    assert "512 MiB" in cli("summary", path).refusal


@given(
    st.lists(
        st.sampled_from([*'01,;\n\r\t"{}[]: é\0', "task", "episode", "success", "true", "PAR1"])
    )
)
def test_any_file_gives_scores_or_one_message(tmp_path_factory, pieces):
    path = tmp_path_factory.getbasetemp() / "any"
    path.write_bytes("".join(pieces).encode())
    try:
        score = summarize(path)["score"]
    except InputError:
        return
    assert 0 <= score <= 5


@given(st.lists(st.text("=+-@'\t\r\n,;\" aé|(", min_size=1, max_size=6), min_size=1, max_size=4))
def test_exported_text_is_never_a_formula_and_reads_back(tmp_path_factory, names):
    source, export = (tmp_path_factory.getbasetemp() / name for name in ("in.jsonl", "out.csv"))
    rows = [{"task": f"{name}x", "episode": i, "success": i % 2} for i, name in enumerate(names)]
    source.write_text(json.dumps(rows))
    export_episodes(export, read_tables(source, ReadOptions()))
    with export.open(newline="") as stream:
        cells = [cell for row in csv.reader(stream) for cell in row]
    assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))]
    assert episodes_in(export) == episodes_in(source)


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(SAMPLES / "format_1" / "run", tmp_path / "run")


def test_a_runs_pending_episodes_stay_pending_in_its_export(cli, run, tmp_path):
    journal = run / "episodes.jsonl"
    journal.write_text(journal.read_text()[:-20])
    cli("export", run, "--output", tmp_path / "run.csv")
    keys = ("planned", "pending", "score", "benchmark", "tasks")
    assert [summarize(tmp_path / "run.csv")[key] for key in keys] == [
        summarize(run)[key] for key in keys
    ]
    assert summarize(run)["pending"] == 1
    exported = tmp_path / "run.csv"
    assert str(exported) in cli("export", exported, "--output", exported).refusal


@pytest.mark.parametrize(
    "change",
    [
        {"episode": 0},
        {"episode": 2},
        {"episode": -1},
        {"task": "x"},
        {"condition": "fresh"},
        {"score": 2},
        {"score": None},
        {"status": "pending"},
    ],
)
def test_the_quick_reading_of_a_run_refuses_what_the_careful_one_does(cli, run, change):
    first, second = read_lines(run / "episodes.jsonl")
    (run / "episodes.jsonl").write_text(f"{json.dumps(first)}\n{json.dumps(second | change)}\n")
    assert cli("compare", run, run).refusal == cli("summary", run).refusal


@pytest.mark.parametrize(("rate", "is_doubted"), [("97", True), ("97.0", False)])
def test_a_rate_that_may_be_rounded_is_noted(cli, tmp_path, rate, is_doubted):
    (path := tmp_path / "a.csv").write_text(f"task,trials,success_rate\npick,500,{rate}\n")
    result = cli("summary", path, "--json").json
    assert (result["score"], "off by 2" in " ".join(result["notes"])) == (0.97, is_doubted)


def test_one_policys_rates_are_percentages_if_anothers_are(cli, path):
    path.write_text("policy,task,success_rate,trials\nA,a,85,100\nB,a,0,100\nB,b,1,100\n")
    summary = cli("summary", path, "--where", "policy=B", "--json").json
    assert (summary["score"], "percentage" in " ".join(summary["notes"])) == (0.005, True)


def test_an_export_keeps_the_caveats_of_its_run(cli, tmp_path):
    path = tmp_path / "episodes.csv"
    run = shutil.copytree(SAMPLES / "format_1" / "run", tmp_path / "run")
    edit_json(run / "run.json", lambda record: record.update(extended_after=[1]))
    edit_json(run / "run.json", lambda record: record["environment"].update(stand_ins=["table"]))
    cli("export", run, "--output", path)
    notes = " ".join(cli("summary", path, "--json").json["notes"])
    assert mentions(notes, "stand-ins: table", "extended")


@pytest.mark.parametrize(("tasks", "is_pooled"), [("aaaa", True), ("aabb", False)])
def test_a_setting_that_varies_within_a_task_is_named(path, tasks, is_pooled):
    rows = (
        f"{task},{chunk},{won}\n" for task, chunk, won in zip(tasks, "1155", "1100", strict=True)
    )
    path.write_text("task,n_action_steps,success\n" + "".join(rows))
    assert ("'n_action_steps' are pooled" in " ".join(summarize(path)["notes"])) == is_pooled
