"""Draw a contact sheet of a benchmark's starts, with a row for each condition.

python scripts/draw_starts.py FILE benchmark=NAME [tasks=[0]] [other settings of eval]
"""

import sys
from pathlib import Path

from matplotlib.figure import Figure

from probes import EvalConfig, InputError, load_config
from probes.rollout.engine import Engine
from probes.rollout.plan import make_plan
from probes.workflows.starts import look_at_starts

_EPISODES = (0, 1, 2, 13, 19, 22)


def main(path: Path, overrides: list[str]) -> None:
    config = load_config(EvalConfig, [*overrides, "output=unused"])
    protocol = config.benchmark.configure()
    task, camera = make_plan(protocol, tasks=config.tasks).tasks[0], protocol.cameras[0]
    rows = {}
    with Engine(protocol, config.pool_options()) as engine:
        for condition in protocol.conditions:
            try:
                plan = make_plan(protocol, condition.name, tasks=[task.name])
            except InputError as error:
                print(f"Left out {condition.name}. {error}", file=sys.stderr)
                continue
            episodes = [plan.episode(task, index) for index in _EPISODES]
            rows[condition.name] = look_at_starts(engine, episodes, condition.name)

    height = len(rows) * (1.7 * camera.height / camera.width + 0.2)
    figure = Figure(figsize=(1.7 * len(_EPISODES), height), dpi=110, layout="constrained")
    panels = figure.subplots(len(rows), len(_EPISODES), squeeze=False)
    for (name, starts), row in zip(rows.items(), panels, strict=True):
        row[0].set_ylabel(name, fontsize="small")
        for start, axes in zip(starts, row, strict=True):
            assert start.observation is not None
            axes.imshow(start.observation.images[camera.name])
            axes.set(xticks=[], yticks=[])
            axes.set_xlabel(f"{start.observation.instruction:.44}", fontsize=5, labelpad=1)
    figure.savefig(path)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
