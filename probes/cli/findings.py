"""The statistics commands' results as people read them."""

from probes.analysis.printed import format_gap, format_p, format_score, format_scored
from probes.cli.console import (
    Data,
    cross_fitted_line,
    say,
    say_notes,
    score_cells,
    show_table,
)


def show_cutoff(found: Data) -> None:
    top = found["top_score"]
    say(f"Assuming {found['assumed']}; {_level(found)}.")
    if "baseline" in found:
        baseline = format_score(found["baseline"], top)
        say(f"Baseline: {baseline}, a total of {found['baseline_count']}")
        meanings = {
            "necessary": "Necessary under the paper's Wald test",
            "sufficient": "Sufficient under the paper's Wald test",
            "exact_sufficient": "Sufficient under the exact sign test",
        }
        rows = [
            (meaning, count, format_gap(found[f"{name}_gap"], top))
            if (count := found[f"{name}_count"])
            else (meaning, "none", "none")
            for name, meaning in list(meanings.items())[: 3 if top == 1 and found["paired"] else 2]
        ]
        show_table(["Gap", "In total", "In score"], rows)
        say("Nothing less than a necessary gap is significant. From a sufficient one on, all is.")
        _say_warnings(found)
    for path in found["written"]:
        say(f"Wrote {path}")


def show_claim(found: Data) -> None:
    say(found["sentence"])
    _say_warnings(found)


def show_leaderboard(found: Data) -> None:
    top = found["top_score"]
    judged = [row for row in found["rows"] if row["verdict"]]
    rows = [
        (
            f"{row['row']} {row['name'] or ''}",
            format_score(row["baseline"], top),
            format_score(row["score"], top) + (" " if row["can_arise"] else "*"),
            row["verdict"].replace("_", " "),
        )
        for row in judged
    ]
    show_table(["Row", "Baseline", "Score", "Verdict"], rows)
    say(f"Assuming {found['assumed']}, under the paper's Wald test ({_level(found)}):")
    for verdict, count in found["counts"].items():
        say(f"  {verdict.replace('_', ' ')}: {count}")
    say(f"  missing a score or a baseline: {found['missing']}")
    if found["cannot_arise"]:
        say(f"* {found['cannot_arise']} scores cannot arise from that many trials.")


def show_comparison(found: Data) -> None:
    top = found["top_score"]
    rows = [
        (
            task["task"],
            *(format_score(task[side], top) for side in ("baseline", "candidate")),
            format_gap(task["difference"], top, "+"),
        )
        for task in found["tasks"]
    ]
    show_table(["Task", "Baseline", "Candidate", "Difference"], rows)
    for name in ("baseline", "candidate"):
        side = found[name]
        say(
            f"{name.capitalize()}: {format_score(side['score'], top)} on {side['episodes']} "
            f"episodes ({side['errors']} errored, {side['missing']} missing), "
            f"from {side['source']}"
        )
    gap, low, high, worst, best = (
        format_gap(value, top, "+")
        for value in (found["difference"], *found["interval"], *found["bounds"])
    )
    pairs = (
        f"paired: {found['wins']} wins, {found['losses']} losses" if found["paired"] else "unpaired"
    )
    say(f"Difference: {gap} (95% interval {low} to {high}); {pairs}")
    if worst != best:
        say(f"With errored and missing episodes at their worst and best: {worst} to {best}")
    z = "no variance" if found["z"] is None else f"z = {found['z']:.2f}"
    exact = f"Exact {'sign-flip' if found['paired'] else 'permutation'} test"
    drawn = f", from {found['draws']} draws" if found["draws"] else ""
    say(f"Is the candidate better ({_level(found)})?")
    for test, detail in (("wald", f"The paper's Wald test ({z})"), ("exact", exact + drawn)):
        answer = "significant" if found[f"significant_{test}"] else "not significant"
        say(f"  {detail}: {format_p(found[f'p_{test}'])}, {answer}")
    for change in found["differences"]:
        say(f"DIFFERS in {change['setting']}: {change['baseline']} against {change['candidate']}")
    say_notes(found)


def show_ranking(found: Data) -> None:
    policies = found["policies"]
    places = {policy["name"]: place for place, policy in enumerate(policies, 1)}
    rows = [
        (
            f"{places[policy['name']]}. {policy['name']}",
            policy["episodes"],
            policy["errors"],
            *score_cells(policy, found["top_score"]),
            ", ".join(map(str, sorted(places[name] for name in policy["not_told_from"]))) or "-",
        )
        for policy in policies
    ]
    show_table(
        ["Policy", "Episodes", "Errors", "Score", "95% interval", "Cannot be told from"], rows
    )
    say(
        f"{sum(pair['significant'] for pair in found['pairs'])} of {len(found['pairs'])} pairs "
        f"differ, by two-sided exact {'paired' if found['paired'] else 'unpaired'} tests with "
        f"Holm's correction at alpha = {found['alpha']:g}."
    )
    say_notes(found)


def show_power(found: Data) -> None:
    top = found["top_score"]
    test = "exact sign test" if top == 1 else "paper's Wald test, by the normal approximation"
    each = (
        f" ({found['trials']:,} for each of {found['tasks']} tasks)" if found["tasks"] > 1 else ""
    )
    say(
        f"{found['episodes']:,} paired episodes{each} show a gain of "
        f"{format_gap(found['score'] - found['baseline'], top)} on "
        f"{format_score(found['baseline'], top)} with a chance of {found['power']:.0%}, under the "
        f"{test} ({_level(found)})."
    )
    if top == 1:
        say(f"The paper's Wald test needs {found['wald_episodes']:,}.")
        say(f"Assuming that {100 * found['disagreement']:.3g}% of pairs disagree (--disagreement).")
    else:
        say(f"Assuming that a pair's difference has an sd of {found['sd']:.3g} (--sd).")


def show_selection(found: Data) -> None:
    top = found["top_score"]

    def label(run: Data) -> str:
        return str(run["source"]) if run["step"] is None else f"step {run['step']}"

    rows = [
        (label(run), run["episodes"], run["errors"], *score_cells(run, top))
        for run in found["checkpoints"]
    ]
    show_table(["Checkpoint", "Episodes", "Errors", "Score", "95% interval"], rows)
    say(f"Final ({label(found['final'])}): {format_scored(found['final'], top)}")
    say(f"Best ({label(found['best'])}): {format_scored(found['best'], top)}")
    say("Best was picked on the episodes that also score it, so its score is optimistic.")
    say(cross_fitted_line(found["cross_fitted"], top))
    say_notes(found)


def show_export(found: Data) -> None:
    say(f"Wrote {found['rows']} episodes to {found['path']}")
    say_notes(found)


def _level(found: Data) -> str:
    return f"one-sided, alpha = {found['alpha']:g}"


def _say_warnings(found: Data) -> None:
    for warning in found["warnings"]:
        say(f"Warning: {warning}")
