"""Time `manipaudit report` on 10,000 episodes, each with a video and interactions.

They are 100 real MetaWorld episodes of the scripted expert, each linked a hundred times.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from processes import MANIPAUDIT
from timing import judge, show

from probes import EvalConfig, evaluate, load_config
from probes.records.interaction import interaction_path
from probes.records.run import MANIFEST, OUTCOMES, video_path

REAL, EPISODES = 10, 1000  # For each of ten tasks.


def write_run(folder: Path) -> None:
    plan = ["benchmark=metaworld_mt10", "condition=fresh", f"episodes={REAL}", f"output={folder}"]
    recorded = ["policy=expert", "policy.chunk=8", "videos=100", "interactions=true"]
    evaluate(load_config(EvalConfig, [*plan, *recorded]))
    record = json.loads((folder / MANIFEST).read_text())
    record["plan"]["episodes"] = dict.fromkeys(record["plan"]["episodes"], tuple(range(EPISODES)))
    (folder / MANIFEST).write_text(json.dumps(record))
    outcomes = [json.loads(line) for line in (folder / OUTCOMES).read_text().splitlines()]
    with (folder / OUTCOMES).open("a") as journal:
        for outcome in outcomes:
            task, real = outcome["task"], outcome["episode"]
            for episode in range(real + REAL, EPISODES, REAL):
                print(json.dumps({**outcome, "episode": episode}), file=journal)
                for path_of in (video_path, interaction_path):
                    path_of(folder, task, episode).hardlink_to(path_of(folder, task, real))


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        write_run(run := Path(scratch, "run"))
        page, seconds = Path(scratch, "report.html"), []
        command = [MANIPAUDIT, "report", run, "--output", page]
        for _ in range(3):
            began = time.perf_counter()
            subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
            seconds.append(time.perf_counter() - began)
        quick = judge("Seconds", show("A report", seconds, " s"), most=30)
        return int(not (judge("Megabytes", page.stat().st_size / 1e6, most=20) and quick))


if __name__ == "__main__":
    sys.exit(main())
