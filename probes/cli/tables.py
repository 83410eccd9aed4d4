"""Runs, demos, listings and checks as people read them."""

from collections import defaultdict
from statistics import harmonic_mean

from probes.analysis.printed import format_score, format_scored
from probes.cli.console import (
    Data,
    cross_fitted_line,
    say,
    say_notes,
    score_cells,
    show_table,
)
from probes.records.summary import describe_overrides

_TIME_PARTS = ("reset", "physics", "rendering", "policy", "waiting")
_VERDICTS = {True: "yes", False: "no", None: "not tested"}


def show_summary(summary: Data) -> None:
    if "checkpoints" in summary:
        _show_sweep(summary)
    else:
        _show_run(summary)


def show_demos(report: Data) -> None:
    rows = [(task["task"], task["demos"], task["attempts"]) for task in report["tasks"]]
    show_table(["Task", "Demos", "Attempts"], rows)
    say(f"{report['demos']} scripted demos ({report['frames']} frames) in {report['path']}")
    say_notes(report)


def show_jobs(launched: Data) -> None:
    rows = [
        (job["output"], f"exit status {job['status']}" if job["status"] else "done")
        for job in launched["jobs"]
    ]
    show_table(["Job", ""], rows, numeric=False)


def show_served(served: Data) -> None:
    say(f"Served {served['decisions']} chunks on {served['address']}")


def show_listing(listing: Data) -> None:
    rows = [
        (
            b["name"],
            f"{b['tasks']} x {b['episodes']}",
            ", ".join(b["conditions"]),
            b["description"] + (f" ({b['caveat']})" if b["caveat"] else ""),
        )
        for b in listing["benchmarks"]
    ]
    show_table(["Benchmark", "Tasks x episodes", "Conditions", ""], rows, numeric=False)
    say(f"Bridges: {', '.join(listing['bridges'])}")
    say(f"Experiments: {', '.join(listing['experiments'])}")
    say(f"Policies: {', '.join(listing['policies'])}")


def show_protocol(protocol: Data) -> None:
    rows = [
        (index, task["name"], task["horizon"], task["instruction"])
        for index, task in enumerate(protocol["tasks"])
    ]
    show_table(["Index", "Task", "Horizon", "Instruction"], rows, numeric=False)
    cameras = (f"{c['name']} ({c['width']} x {c['height']})" for c in protocol["cameras"])
    say(f"Protocols: {', '.join(protocol['protocols'])}. Shown here: {protocol['name']}")
    say(f"Episodes for each task: {protocol['episodes']}")
    say(f"Cameras: {', '.join(cameras)}")
    say(f"Actions: {', '.join(protocol['action_space']['labels'])}")
    for condition in protocol["conditions"]:
        say(f"Condition {condition['name']}: {condition['description']}")
    if protocol["caveat"]:
        say(f"Note: {protocol['caveat']}")


def show_checks(report: Data) -> None:
    subjects = defaultdict(list)
    for check in report["checks"]:
        finding = (check["option"], _VERDICTS[check["works"]], check["detail"])
        subjects[finding].append(check["subject"])
    rows = [("\n".join(names), *finding) for finding, names in subjects.items()]
    show_table(["Checked", "With", "Works", ""], rows, numeric=False)
    if found := report["conformance"]:
        rules = [(rule["rule"], _VERDICTS[rule["holds"]], rule["detail"]) for rule in found]
        show_table(["The adapter", "Holds", ""], rules, numeric=False)
    say(
        "Ready to run."
        if report["healthy"]
        else "Some benchmarks cannot run, or are not to be trusted: see above."
    )


def _show_run(run: Data) -> None:
    say(_title(run))
    rows = [
        (
            task["task"],
            f"{task['episodes']}/{task['planned']}",
            *score_cells(task, run["top_score"]),
        )
        for task in run["tasks"]
    ]
    show_table(["Task", "Episodes", "Score", "95% interval"], rows)
    label = "Score" if run["complete"] else "Score so far"
    say(f"{label}: {format_scored(run, run['top_score'])} on {run['episodes']} episodes")
    if run["top_score"] > 1 and run["episodes"]:
        rates = (f"{n}: {format_score(rate, 1)}" for n, rate in enumerate(run["at_least"], 1))
        say(f"Episodes that score at least {', '.join(rates)}")
    if run["any_step_score"] not in (None, run["score"]):
        any_step = format_score(run["any_step_score"], run["top_score"])
        say(f"Counting success at any step, which this protocol does not: {any_step}")
    if run["errors"]:
        kinds = ", ".join(
            f"{n} {status}" for status, n in run["statuses"].items() if status != "ok"
        )
        say(f"Errors, counted in the score: {kinds}")
    if run["effort"] and run["episodes"]:
        _say_effort(run["effort"], run["episodes"])
    _say_time([run])
    if not run["complete"]:
        say(f"INCOMPLETE: {run['pending']} of {run['planned']} episodes are pending.")
    _say_overrides(run)
    say_notes(run)


def _say_effort(effort: Data, episodes: int) -> None:
    def amount(value: float | None) -> str:
        return "unknown" if value is None else f"{round(value, 6):,}"

    steps, calls, decisions = (amount(effort[k]) for k in ("steps", "policy_calls", "decisions"))
    say(f"Control steps: {steps}. Policy calls: {calls}. Decisions: {decisions}.")
    for model, use in (effort["usage"] or {}).items():
        counters = ", ".join(f"{counter} {amount(value)}" for counter, value in use.items())
        known = f"known for {effort['usage_episodes']} of {episodes} episodes"
        say(f"Usage of {model}, {known}: {counters}")


def _say_time(runs: list[Data]) -> None:
    times = [run["time"] for run in runs if run["time"]]
    if whole := sum(time["seconds"] for time in times):
        shares = (f"{part} {sum(time[part] for time in times) / whole:.0%}" for part in _TIME_PARTS)
        sizes = [time["mean_batch"] for time in times if time["mean_batch"]]
        batch = f" Mean batch: {harmonic_mean(sizes):.1f}." if sizes else ""
        say(f"Workers' time, {whole:,.1f} s: {', '.join(shares)}.{batch}")


def _show_sweep(sweep: Data) -> None:
    runs = sweep["checkpoints"]
    if runs:
        top = runs[0]["top_score"]
        say(_title(runs[0]))
        rows = [
            (
                run["step"],
                f"{run['episodes']}/{run['planned']}",
                run["errors"],
                *score_cells(run, top),
            )
            for run in runs
        ]
        show_table(["Step", "Episodes", "Errors", "Score", "95% interval"], rows)
        if final := sweep["final"]:
            say(f"Final (step {final['step']}): {format_scored(final, top)}")
        if best := sweep["best"]:
            say(f"Best (step {best['step']}): {format_scored(best, top)}")
            say(
                f"Best was picked on the {runs[0]['split']} episodes that also score it, "
                "so its score and interval are optimistic."
            )
            if (each := sweep["best_per_task"]["score"]) > best["score"]:
                say(f"With each task at its own best step: {format_score(each, top)}")
            if sweep["cross_fitted"]:
                say(cross_fitted_line(sweep["cross_fitted"], top))
            if not final:
                say(f"No final score: step {sweep['final_step']} is not among the checkpoints.")
        _say_time(runs)
        _say_overrides(runs[0])
        say_notes(runs[0])
    if not sweep["complete"]:
        say(
            f"INCOMPLETE: {sum(run['pending'] for run in runs)} episodes are pending, and "
            f"{len(sweep['unstarted_steps'])} checkpoints have not been started."
        )


def _title(run: Data) -> str:
    named = " on ".join(filter(None, (run["method"], run["benchmark"]))) or "Results"
    kinds = [
        f"{run[key]} {word}"
        for key, word in (("condition", "starts"), ("split", "split"))
        if run[key]
    ]
    return ", ".join([named, *kinds])


def _say_overrides(run: Data) -> None:
    if run["overrides"]:
        say(f"Not the official protocol: {describe_overrides(run['overrides'])}")
