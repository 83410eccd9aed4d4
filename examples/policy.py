"""A MetaWorld policy that ignores its images. Use: policy.target=examples/policy.py:Sweep"""

from typing import Any


class Sweep:
    """Lowers the hand, and then pushes it away from the robot, wherever the objects are."""

    def infer(self, observation: dict[str, Any]) -> dict[str, Any]:
        # It also has the "prompt", and "images" by camera, as uint8 arrays.
        x, y, z, _ = observation["state"]
        forward = 1.0 if z < 0.12 else 5 * (0.55 - y)
        return {"actions": [[-5 * x, forward, 10 * (0.08 - z), 1.0]] * 10}
