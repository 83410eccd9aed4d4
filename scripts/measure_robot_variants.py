"""Measure what LIBERO-Plus's `robot` variants change, against the unperturbed start.

Usage: python scripts/measure_robot_variants.py [VARIANTS_OF_EACH_GOAL_TASK]
"""

import os
import sys
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from envs import Episode, find_benchmark


def main(variants: int) -> None:
    plus = find_benchmark("libero_plus")
    os.environ.update(plus.fetch_assets())
    simulator: Any = plus.open_simulator(plus.protocol, "egl")

    def start(task: str, condition: str, index: int) -> dict[str, Any]:
        drawn = simulator.reset(Episode(plus.name, condition, "test", task, index, 0))
        robot, hand = simulator._scene.env.robots[0], simulator.proprioception()
        return {
            "named": np.array(robot.init_qpos),
            "set": drawn[1:8],  # The init state begins with the time.
            "settled": simulator._scene.data.qpos[:7].copy(),
            "position": hand[:3],
            "rotation": Rotation.from_rotvec(hand[3:6].astype(float)),
        }

    rows = []
    for task in plus.suites["libero_goal"]:
        base = start(task, "base", 0)
        for variant in (start(task, "robot", index) for index in range(variants)):
            gaps = [variant[key] - base[key] for key in ("named", "set", "settled", "position")]
            turn = (variant["rotation"] * base["rotation"].inv()).magnitude()
            rows.append([*map(np.linalg.norm, gaps), np.degrees(turn)])
    labels = [
        "Joint angles that the variant names (rad)",
        "Joint angles once the init state is set (rad)",
        "Joint angles after settling (rad)",
        "The hand's position after settling (m)",
        "The hand's rotation after settling (degrees)",
    ]
    print(f"Distances from the unperturbed start over {len(rows)} variants: least, median, most")
    for label, column in zip(labels, np.transpose(rows), strict=True):
        print(f"{label}: {', '.join(f'{value:.3g}' for value in np.quantile(column, [0, 0.5, 1]))}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 4)
