"""Training folders with chosen scores, made from the stored sample, and reports' verdicts."""

import json
import shutil

from tests.helpers import SAMPLES, read_lines


def edit_json(path, change):
    record = json.loads(path.read_text())
    change(record)
    path.write_text(json.dumps(record))


def write_training(
    folder, *scores, seed=0, condition="official", benchmark=None, layouts=None, **model
):
    """Each of two checkpoints' scores. A shorter second list leaves episodes pending.

    A score of None is an error. `layouts` are those of the official condition.
    """
    ignore = shutil.ignore_patterns("checkpoints", "summary.json")
    shutil.copytree(SAMPLES / "format_1" / "training", folder, ignore=ignore)
    episodes = {"reach-v3": list(range(len(scores[0])))}

    def change_recipe(record):
        recipe = record["recipe"]
        recipe["seed"], recipe["data"]["condition"] = seed, condition
        recipe["model"] |= model

    def change_evaluation(record):
        record["plan"]["episodes"] = episodes
        record["protocol"]["conditions"][0]["layouts"] = layouts
        record["protocol"]["conditions"] += [
            {"name": "jittered", "description": "", "paired": False, "layouts": 50},
            {"name": "far", "description": "", "paired": False},
        ]

    def change_run(record):
        change_evaluation(record)
        record["method"]["trained_on"]["condition"] = condition
        record["method"]["model"] |= model
        record["method"]["seed"] = seed  # Stands for other weights.
        if benchmark:
            record["overrides"] = {}

    edit_json(folder / "training.json", change_recipe)
    edit_json(folder / "sweep.json", lambda record: change_evaluation(record["evaluation"]))
    for run, own in zip(sorted(folder.glob("runs/*")), scores, strict=True):
        edit_json(run / "run.json", change_run)
        write_scores(run, own)
    for path in folder.rglob("*.json") if benchmark else ():
        path.write_text(path.read_text().replace("metaworld_mt10", benchmark))
    return folder


def write_expert(folder, scores):
    """A run of the expert under the horizon of `write_training`."""
    shutil.copytree(SAMPLES / "format_1" / "run", folder)

    def change(record):
        record["plan"]["episodes"] = {"reach-v3": list(range(len(scores)))}
        record["protocol"]["tasks"][0]["horizon"] = 4

    edit_json(folder / "run.json", change)
    write_scores(folder, scores)
    return folder


def write_scores(run, scores):
    template = read_lines(run / "episodes.jsonl")[0]
    rows = (
        template
        | {"episode": episode, "start_hash": str(episode)}
        | dict.fromkeys(("score", "peak_score"), int(score or 0))
        | {"status": "policy_error" if score is None else "ok"}
        for episode, score in enumerate(scores)
    )
    (run / "episodes.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))


def wins(count, episodes=100):
    return [int(episode < count) for episode in range(episodes)]


def conclusions(scorecard):
    return {row["diagnostic"]: row["conclusion"] for row in scorecard["diagnostics"]}


def row_of(scorecard, diagnostic):
    (row,) = (row for row in scorecard["diagnostics"] if row["diagnostic"] == diagnostic)
    return row


def verdicts(scorecard):
    return {row["diagnostic"]: row["verdict"] for row in scorecard["diagnostics"]}


def said(scorecard, diagnostic):
    row = row_of(scorecard, diagnostic)
    return " ".join([*row["findings"], *row["untested"]])
