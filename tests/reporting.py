"""Training folders with chosen scores, made from the stored sample, and reports' verdicts."""

import json
import shutil

from tests.helpers import SAMPLES, read_lines


def edit_json(path, change):
    record = json.loads(path.read_text())
    change(record)
    path.write_text(json.dumps(record))


def write_training(folder, *scores, seed=0, condition="official", image=True, benchmark=None):
    """Each of two checkpoints' scores on two episodes. A shorter list leaves episodes pending."""
    ignore = shutil.ignore_patterns("checkpoints", "summary.json")
    shutil.copytree(SAMPLES / "format_1" / "training", folder, ignore=ignore)

    def change_recipe(record):
        recipe = record["recipe"]
        recipe["seed"], recipe["data"]["condition"], recipe["model"]["image"] = (
            seed,
            condition,
            image,
        )

    def change_run(record):
        method = record["method"]
        method["trained_on"]["condition"], method["model"]["image"] = condition, image
        record["protocol"]["conditions"] += [
            {"name": "jittered", "description": "", "paired": False, "layouts": 50},
            {"name": "far", "description": "", "paired": False},
        ]
        if benchmark:
            record["overrides"] = {}

    edit_json(folder / "training.json", change_recipe)
    for run, own in zip(sorted(folder.glob("runs/*")), scores, strict=True):
        edit_json(run / "run.json", change_run)
        rows = zip(read_lines(run / "episodes.jsonl"), own, strict=False)
        lines = (json.dumps({**row, "score": score, "peak_score": score}) for row, score in rows)
        (run / "episodes.jsonl").write_text("".join(f"{line}\n" for line in lines))
    for path in folder.rglob("*.json") if benchmark else ():
        path.write_text(path.read_text().replace("metaworld_mt10", benchmark))
    return folder


def verdicts(scorecard):
    return {row["diagnostic"]: row["verdict"] for row in scorecard["diagnostics"]}


def said(scorecard, diagnostic):
    (row,) = (row for row in scorecard["diagnostics"] if row["diagnostic"] == diagnostic)
    return " ".join([*row["findings"], *row["untested"]])
