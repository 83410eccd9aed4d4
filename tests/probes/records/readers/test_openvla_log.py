"""A log that has been cut or wrapped gives the right episodes or a refusal, and nothing else."""

import io
import logging
import textwrap
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console
from rich.logging import RichHandler

from envs import find_benchmark
from probes import InputError
from probes.records.readers import read_table
from probes.records.readers.columns import ReadOptions

SENTENCES = [task.instruction for task in find_benchmark("libero_goal").protocol.tasks]
RUNS = st.tuples(
    st.lists(st.integers(0, 9), min_size=1, max_size=3, unique=True), st.integers(1, 4)
).flatmap(
    lambda shape: st.fixed_dictionaries(
        {(task, episode): st.booleans() for task in shape[0] for episode in range(shape[1])}
    )
)


def messages(run, suite="libero_goal", sentences=SENTENCES):
    """What OpenVLA-OFT logs for a map from (task, episode) to success."""
    yield f"Task suite: {suite}"
    successes = played = 0
    for task in dict.fromkeys(task for task, _ in run):
        yield "Using default initial states"
        for episode in sorted(episode for each, episode in run if each == task):
            successes, played = successes + run[task, episode], played + 1
            yield f"\nTask: {sentences[task]}"
            yield f"Starting episode {episode + 1}..."
            yield f"Success: {run[task, episode]}"
            yield f"# episodes completed so far: {played}"
            yield f"# successes: {successes} ({100 * successes / played:.1f}%)"
        yield "Current task success rate: 0.5"
    yield "Final results:"


def through_rich(lines, width, colours):
    console = Console(file=io.StringIO(), width=width, force_terminal=colours)
    handler = RichHandler(console=console, log_time_format="%m/%d [%H:%M:%S]")
    for line in lines:
        handler.emit(logging.LogRecord("", 20, "run_libero_eval.py", 226, f"| >> {line}", (), None))
    return console.file.getvalue()


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    """The outcomes by (task, episode), and whether the log was taken for a whole run."""

    def read_text(text, path=tmp_path_factory.mktemp("logs") / "log"):  # noqa: B008
        Path(path).write_text(text)
        try:
            table = read_table(path, ReadOptions())
        except InputError:
            return None, False
        rows = zip(table.task, table.episode.to_pylist(), table.score, table.done, strict=True)
        numbers = [SENTENCES.index(t.sentence) if t.index is None else t.index for t in table.tasks]
        outcomes = {(numbers[t], int(e)): score for t, e, score, done in rows if done}
        return outcomes, table.is_complete

    return read_text


@given(RUNS, st.integers(80, 200), st.booleans())
def test_a_console_of_any_usual_width_is_read(read, run, width, colours):
    assert read(through_rich(messages(run), width, colours)) == (run, True)


@given(RUNS, st.integers(8, 79), st.sampled_from(["rich", "words", "letters"]))
def test_any_wrapping_is_right_or_refused(read, run, width, kind):
    lines = "\n".join(messages(run)).splitlines()
    wrapped = {
        "rich": lambda: [through_rich(messages(run), width, False)],
        "words": lambda: [part for line in lines for part in textwrap.wrap(line, width)],
        "letters": lambda: [s[i : i + width] for s in lines for i in range(0, len(s), width)],
    }
    assert read("\n".join(wrapped[kind]()))[0] in (run, None)


@given(RUNS, st.booleans(), st.data())
def test_a_log_without_its_end_has_only_true_outcomes_and_says_so(read, run, rich, data):
    text = through_rich(messages(run), 80, False) if rich else "\n".join(messages(run))
    outcomes, is_complete = read(text[: data.draw(st.integers(0, len(text)))])
    assert (outcomes or {}).items() <= run.items()
    assert outcomes == run or not is_complete


@given(RUNS, st.data())
def test_a_log_without_its_start_or_middle_has_only_true_outcomes(read, run, data):
    lines = list(messages(run))
    start, end = sorted(data.draw(st.tuples(*[st.integers(0, len(lines) - 1)] * 2)))
    outcomes, _ = read("\n".join(lines[:start] + lines[end:]))
    assert (outcomes or {}).items() <= run.items()


def test_tasks_that_share_a_sentence_stay_apart(read):
    run = {(task, 0): task % 2 for task in range(90)}
    real = [task.instruction for task in find_benchmark("libero_90").protocol.tasks]
    for sentences in (real, ["open it"] * 90):
        assert read("\n".join(messages(run, "libero_90", sentences))) == (run, True)
