import csv
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from probes.analysis.printed import read_printed
from probes.stats.cutoffs import Shape


def claim(cli, baseline, score, *flags, benchmark="libero_goal"):
    return cli("claim", "--benchmark", benchmark, "--baseline", baseline, "--score", score, *flags)


@pytest.mark.parametrize(
    ("baseline", "score", "verdict", "episodes", "words"),
    [
        ("90", "90.0", "no_improvement", [], "no improvement"),
        ("90.0", "90.01", "not_significant", [0, 3, 5], "cannot be"),
        ("90.0", "90.4", "not_significant", [2, 3, 5], "cannot be"),
        ("90.0", "90.6", "indeterminate", [3, 16, 5], "may or may not"),
        ("90.0", "93.0", "indeterminate", [15, 16, 17], "may or may not"),
        ("90.0", "93.2", "significant", [16, 16, 17], "depends on the episodes"),
        ("450/500", "93.4%", "significant", [17, 16], "exact sign test too"),
        ("99.4", "100.0", "significant", [3, 3], "no possible gain"),
        ("99.6", "100", "not_significant", [2], "no gain on this baseline"),
        ("97", "99", "significant", [10, 9], "493 against 487"),
        ("90", "90.4", "not_significant", [2, 5], "452 against 448"),
    ],
)
def test_each_verdict_and_its_sentence(cli, baseline, score, verdict, episodes, words):
    """`episodes` are the gain, the cutoff that decides the verdict, and the exact test's cutoff."""
    result = claim(cli, baseline, score, "--json").json
    sentence = result["sentence"]
    assert (result["verdict"], bool(result["warnings"])) == (verdict, score == "90.01")
    assert [int(count) for count in re.findall(r"\((\d+) episode", sentence)] == episodes
    assert all(fact in sentence for fact in (words, "libero_goal", "10 tasks", "50 paired", "Wald"))
    assert claim(cli, baseline, score).out.startswith(sentence)


@pytest.mark.parametrize(
    ("benchmark", "shape"),
    [
        ("libero", [40, 50, 1]),
        ("libero_10", [10, 50, 1]),
        ("metaworld_mt50", [50, 50, 1]),
        *((f"calvin_{split}_d", [1, 1000, 5]) for split in ("d", "abc", "abcd")),
        *((f"simpler_widowx{port}", [4, 24, 1]) for port in ("", "_ms3")),
        ("robocasa", [24, 50, 1]),
        *((f"robotwin2_{kind}", [50, 100, 1]) for kind in ("clean", "randomized")),
    ],
)
def test_every_benchmark_has_its_shape(cli, benchmark, shape):
    result = claim(cli, "3", "4", "--json", benchmark=benchmark).json
    assert [result[key] for key in ("tasks", "trials", "top_score")] == shape


def test_a_score_that_the_trials_cannot_give_is_warned_of_and_ties_go_to_even(cli):
    result = claim(cli, "94.9", "95.1", "--json").json
    assert (result["baseline_count"], result["score_count"]) == (474, 476)
    (warning,) = claim(cli, "94.9", "96", "--json").json["warnings"]
    assert all(fact in warning for fact in ("94.9%", "500", "--seeds"))
    assert warning in claim(cli, "94.9", "96").out
    assert not claim(cli, "94.9", "95.1", "--trials", "150", "--json").json["warnings"]


@given(st.integers(1, 50), st.integers(2, 100), st.integers(0, 3), st.data())
def test_a_total_that_was_printed_can_arise_and_is_found_again(tasks, trials, digits, data):
    shape = Shape(tasks, trials, 1)
    total = data.draw(st.integers(0, shape.episodes))
    text = f"{100 * total / shape.episodes:.{digits}f}"
    printed = read_printed(data.draw(st.sampled_from([text, text.replace(".", ",")])), 1, "percent")
    assert printed.can_arise(shape)
    assert printed.count(shape) == total or shape.episodes >= 10 ** (digits + 2)


@given(st.text("0123456789.,%/e-+± *_nan", max_size=12), st.sampled_from([1, 5]))
def test_any_text_is_a_score_in_range_or_a_message(text, top):
    try:
        mean = read_printed(text, top, None).mean
    except ValueError as error:
        mean = None if str(error).startswith("is ") else error
    assert mean is None or 0 <= mean <= top


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (
            "--benchmark libero --baseline 0.95 --score 0.97",
            "95% or 0.95%",
        ),
        ("--benchmark libero --baseline 95 --score 101", "--score is 101"),
        ("--benchmark calvin_d_d --baseline 70 --score 80", "outside 0 to 5"),
        ("--benchmark libero --baseline nan --score 9", "--baseline is 'nan'"),
        ("--benchmark libero_long --baseline 8 --score 9", "Unknown benchmark"),
        ("--benchmark libero_goal --baseline 45/50 --score 49/50", "500 episodes"),
        ("--tasks 10 --baseline 8 --score 9", "both --tasks and --trials"),
        ("--tasks 50 --trials 1 --baseline 8 --score 9", "--tasks 1 --trials 50"),
        ("--tasks 1001 --trials 1000 --baseline 8 --score 9", "1,000,000"),
        ("--benchmark libero --baseline 8 --score 9 --alpha 5", "--alpha"),
    ],
)
def test_bad_input(cli, flags, message):
    assert message in cli("claim", *flags.split()).refusal


def test_fractions_are_read_when_said_to_be(cli):
    assert claim(cli, "0.9", "0.932", "--unit", "fraction", "--json").json["gap_count"] == 16


def test_the_table_and_plot_cover_every_baseline(cli, tmp_path):
    table, plot = tmp_path / "cutoffs.csv", tmp_path / "cutoffs.pdf"
    assert (
        cli("cutoff", "--benchmark", "simpler_widowx", "--table", table, "--plot", plot).status == 0
    )
    rows = list(csv.DictReader(table.read_text().splitlines()))
    assert [row["baseline_count"] for row in rows] == [str(count) for count in range(97)]
    assert [rows[count]["sufficient_count"] for count in (48, 91, 96)] == ["15", "5", ""]
    assert plot.read_bytes().startswith(b"%PDF")
    assert "15 15.62 points" in " ".join(
        cli("cutoff", "--benchmark=simpler_widowx", "--baseline=50").out.split()
    )
