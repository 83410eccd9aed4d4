"""Results as people read them. Scores are printed as papers give them."""

import json
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

Data = dict[str, Any]

_WIDTH_IN_FILES = 120


def show_summary(summary: Data) -> None:
    if "checkpoints" in summary:
        _show_sweep(summary)
    else:
        _show_run(summary)


def show_demos(report: Data) -> None:
    rows = [(task["task"], task["demos"], task["attempts"]) for task in report["tasks"]]
    show_table(["Task", "Demos", "Attempts"], rows)
    _say(f"{report['demos']} scripted demos ({report['frames']} frames) in {report['path']}")


def show_listing(listing: Data) -> None:
    rows = [
        (b["name"], f"{b['tasks']} x {b['episodes']}", ", ".join(b["conditions"]), b["description"])
        for b in listing["benchmarks"]
    ]
    show_table(["Benchmark", "Tasks x episodes", "Conditions", ""], rows, numeric=False)
    _say(f"Experiments: {', '.join(listing['experiments'])}")
    _say(f"Built-in policies: {', '.join(listing['policies'])}")


def show_protocol(protocol: Data) -> None:
    rows = [
        (index, task["name"], task["horizon"], task["instruction"])
        for index, task in enumerate(protocol["tasks"])
    ]
    show_table(["Index", "Task", "Horizon", "Instruction"], rows, numeric=False)
    cameras = (f"{c['name']} ({c['width']} x {c['height']})" for c in protocol["cameras"])
    _say(f"Protocols: {', '.join(protocol['protocols'])}. Shown here: {protocol['name']}")
    _say(f"Episodes for each task: {protocol['episodes']}")
    _say(f"Cameras: {', '.join(cameras)}")
    _say(f"Actions: {', '.join(protocol['action_space']['labels'])}")
    for condition in protocol["conditions"]:
        _say(f"Condition {condition['name']}: {condition['description']}")


def show_checks(report: Data) -> None:
    subjects = defaultdict(list)
    for check in report["checks"]:
        finding = (check["option"], "yes" if check["works"] else "no", check["detail"])
        subjects[finding].append(check["subject"])
    rows = [("\n".join(names), *finding) for finding, names in subjects.items()]
    show_table(["Checked", "With", "Works", ""], rows, numeric=False)
    _say("Ready to run." if report["healthy"] else "Some benchmarks cannot run: see above.")


def _show_run(run: Data) -> None:
    _say(_title(run))
    rows = [
        (task["task"], f"{task['episodes']}/{task['planned']}", *_cells(task, run["top_score"]))
        for task in run["tasks"]
    ]
    show_table(["Task", "Episodes", "Score", "95% interval"], rows)
    label = "Score" if run["complete"] else "Score so far"
    _say(f"{label}: {_phrase(run, run['top_score'])} on {run['episodes']} episodes")
    if run["errors"]:
        kinds = ", ".join(
            f"{n} {status}" for status, n in run["statuses"].items() if status != "ok"
        )
        _say(f"Errors, counted in the score: {kinds}")
    if not run["complete"]:
        _say(f"INCOMPLETE: {run['pending']} of {run['planned']} episodes are pending.")
    _say_overrides(run)


def _show_sweep(sweep: Data) -> None:
    runs = sweep["checkpoints"]
    if runs:
        top = runs[0]["top_score"]
        _say(_title(runs[0]))
        rows = [
            (run["step"], f"{run['episodes']}/{run['planned']}", run["errors"], *_cells(run, top))
            for run in runs
        ]
        show_table(["Step", "Episodes", "Errors", "Score", "95% interval"], rows)
        if final := sweep["final"]:
            _say(f"Final (step {final['step']}): {_phrase(final, top)}")
        if best := sweep["best"]:
            _say(f"Best (step {best['step']}): {_phrase(best, top)}")
            _say(
                f"Best was picked on the {runs[0]['split']} episodes that also score it, "
                "so its score and interval are optimistic."
            )
            if not final:
                _say(f"No final score: step {sweep['final_step']} is not among the checkpoints.")
        _say_overrides(runs[0])
    if not sweep["complete"]:
        _say(
            f"INCOMPLETE: {sum(run['pending'] for run in runs)} episodes are pending, and "
            f"{len(sweep['unstarted_steps'])} checkpoints have not been started."
        )


def _title(run: Data) -> str:
    return f"{run['method']} on {run['benchmark']}, {run['condition']} starts, {run['split']} split"


def _say_overrides(run: Data) -> None:
    if run["overrides"]:
        changes = (
            f"{key}={value if isinstance(value, str) else json.dumps(value, separators=(',', ':'))}"
            for key, value in run["overrides"].items()
        )
        _say(f"Not the official protocol: {' '.join(changes)}")


def _cells(scored: Data, top_score: int) -> tuple[str, str]:
    if scored["score"] is None:
        return "-", "-"
    score, low, high = (
        f"{100 * value:.1f}%" if top_score == 1 else f"{value:.3f}"
        for value in (scored["score"], *scored["interval"])
    )
    return score, f"{low} to {high}"


def _phrase(scored: Data, top_score: int) -> str:
    score, interval = _cells(scored, top_score)
    return "none" if scored["score"] is None else f"{score} (95% interval {interval})"


def _console() -> Console:
    # Names from users' files are text, never markup.
    width = None if sys.stdout.isatty() else _WIDTH_IN_FILES
    return Console(markup=False, emoji=False, highlight=False, width=width)


def _say(line: str) -> None:
    _console().print(_printable(line), soft_wrap=True)


def show_table(
    headings: Sequence[str], rows: Iterable[Sequence[Any]], numeric: bool = True
) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, heading in enumerate(headings):
        table.add_column(heading, justify="right" if numeric and index else "left", overflow="fold")
    for row in rows:
        table.add_row(*(_printable(str(cell)) for cell in row))
    _console().print(table, end="")
    _console().print()


def _printable(text: str) -> str:
    """Keep a file's text from driving the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else "?" for c in text)
