import datetime

import openpyxl
import pytest

CLEAN = """\
model,date,sr
A,2024-03-14,90.0
B,2024-05-20,97.2
C,2024-05-20,90.2
D,2023-12-25,89
E,2025-01-13,
"""
BY_DATE = ["indeterminate", "significant", "not_significant", None, None]


@pytest.fixture
def judge(cli, tmp_path):
    def run(text, *flags):
        if isinstance(text, str):
            (tmp_path / "board").write_text(text)
        shape = ["--benchmark", "libero_goal", "--score-column", "sr"]
        return cli("leaderboard", tmp_path / "board", *shape, *flags, "--json")

    return run


def verdicts(ran):
    return [row["verdict"] for row in ran.json["rows"]]


@pytest.mark.parametrize(
    ("file", "benchmark", "columns", "counts"),
    [
        ("libero", "libero_spatial", "libero_spatial{}", [115, 42, 63, 42, 58]),
        ("libero", "libero_object", "libero_object{}", [118, 41, 41, 59, 61]),
        ("libero", "libero_goal", "libero_goal{}", [130, 34, 61, 43, 52]),
        ("libero", "libero_10", "libero_long10{}", [87, 19, 93, 83, 38]),
        ("calvin_abc_d", "calvin_abc_d", "calvin_abc_d{}_atc", [24, 0, 36, 47, 1]),
        (
            "simpler_widowx",
            "simpler_widowx",
            "simplerenv_widowx_bridge{}_success_rate",
            [17, 16, 65, 24, 0],
        ),
    ],
)
def test_the_published_counts(cli, shared, file, benchmark, columns, counts):
    path = shared / "data" / "leaderboards" / f"{file}.csv"
    named = [
        "--score-column",
        columns.format(""),
        "--baseline-column",
        columns.format("_prev_sota"),
    ]
    result = cli("leaderboard", path, "--benchmark", benchmark, *named, "--json").json
    assert [*result["counts"].values(), result["missing"]] == counts
    assert (
        f"  indeterminate: {counts[2]}\n"
        in cli("leaderboard", path, "--benchmark", benchmark, *named).out
    )


def test_the_baseline_is_the_best_row_before_by_position_or_by_date(judge):
    assert verdicts(judge(CLEAN)) == [None, "significant", "no_improvement", "no_improvement", None]
    assert verdicts(judge(CLEAN, "--date-column", "date")) == BY_DATE
    assert judge(CLEAN).json["missing"] == 2


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffResults, as of May\n\n" + CLEAN.replace("\n", "\r\n") + ",,\n,,\n",
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("97.2", "97.2%").replace("90.0", "**90.0** ± 0.3").replace("13,", "13,n/a"),
        CLEAN.replace("97.2", '"97,2 %"').replace("model,date,sr", " Model , Date , SR "),
        "sr\tdate\n90\t14/03/2024\n97.2\t20/05/2024\n90.2\t20/05/2024\n89\t25/12/2023\n-\t\n",
        'sr,date\n90,March 2024\n97.2,"May 20, 2024"\n90.2,2024/05/20 10:30\n89,2023\n-,soon\n',
    ],
)
def test_files_as_people_save_them(judge, text):
    assert verdicts(judge(text, "--date-column", "date")) == BY_DATE


def test_a_workbook_with_percent_and_date_cells(judge, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes first"])
    page = book.create_sheet("Scores")
    page.append(["date", "sr"])
    for line in CLEAN.splitlines()[1:5]:
        _, date, score = line.split(",")
        page.append([datetime.date.fromisoformat(date), float(score) / 100])
        page.cell(page.max_row, 2).number_format = "0.0%"
    book.save(tmp_path / "board")
    assert verdicts(judge(None, "--date-column", "date")) == BY_DATE[:4]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("97.2", "0.972", "row 3: sr is 0.972"),
        ("97.2", "972", "row 3: sr is 972"),
        ("97.2", "97,2", "row 3: 4 values"),
        ("97.2", "best", "row 3: sr is 'best'"),
        ("2024-03-14", "", "row 2: date is ''"),
        ("2024-03-14", "03/04/2024", "row 2: date is 03/04/2024"),
        ("E,", "Average,", "row 6: 'Average'"),
        ("model", "suite", "--where suite=A"),
        (",sr", ",src", "'src'"),
    ],
)
def test_what_cannot_be_read_is_named_by_row(judge, old, new, message):
    assert message in judge(CLEAN.replace(old, new), "--date-column", "date").refusal


def test_a_mean_over_seeds_need_not_be_a_whole_count(judge):
    rows = judge("sr\n97.1\n97.1±0.4\n").json["rows"]
    assert [row["can_arise"] for row in rows] == [False, True]


def test_a_verdict_that_rounding_could_change_has_a_warning(judge):
    rounded, precise = (
        judge(text).json["rows"][1] for text in ("sr\n97\n99\n", "sr\n97.0\n99.0\n")
    )
    assert rounded["verdict"] == precise["verdict"] == "significant"
    assert (len(rounded["warnings"]), precise["warnings"]) == (1, [])
