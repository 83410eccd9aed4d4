"""A plugin benchmark: a point that must reach a ball.

The variable REACH_FLAW breaks it on purpose, for the conformance tests. It declares its condition
without a `ConditionTable`, as plugins for release 0.1.0 do.
"""

import os

import numpy as np

from envs import ActionSpace, Benchmark, Camera, Condition, Protocol, Simulator, Task

FLAW = os.environ.get("REACH_FLAW")


class ReachSimulator(Simulator):
    gap, resets = 1.0, 0

    def reset(self, episode):
        self.resets += 1
        stream = {
            "unseeded": np.random.RandomState(),
            "constant": np.random.RandomState(0),
            "counted": np.random.RandomState(self.resets),
        }.get(FLAW) or episode.stream("start")
        self.hand, self.ball = stream.uniform(0.1, 0.2, 2), stream.uniform(0.6, 0.9, 2)
        self.gap = self.gap if FLAW == "keeps the gripper" else 1.0
        return np.append(self.hand, self.ball)

    def step(self, action):
        self.hand = np.clip(self.hand + 0.05 * action[:2], 0, 0.99)
        self.gap = float(action[2] > 0 if FLAW == "gripper" else action[2] < 0)
        return int(np.linalg.norm(self.hand - self.ball) < 0.05)

    def render(self, camera):
        frame = np.zeros((32, 64 if FLAW == "size" else 32, 3), np.uint8)
        shown = {"blank": [], "stale": [self.ball]}.get(FLAW, [self.hand, self.ball])
        for channel, (x, y) in enumerate(shown):
            frame[int(32 * y), :, channel] = frame[:, int(32 * x), channel] = 255
        return frame / 255 if FLAW == "floats" else frame

    def proprioception(self):
        last = {
            "ball": [100 * self.ball[0] - 3],
            "offset": [self.ball[1] - self.hand[1]],
            "extra": [self.gap, *self.ball],
        }.get(FLAW, [self.gap])
        return np.array([*self.hand, *last], np.float32)

    def instruction(self):
        return f"go to {self.ball[0]:.4f}" if FLAW == "told" else super().instruction()

    def physical_state(self):
        return np.array([*self.hand, *self.ball, self.gap])

    def object_poses(self):
        return {"ball": [*self.ball, 0]}

    def finger_gaps(self):
        if FLAW == "raises":
            raise KeyError("fingers")
        return [self.gap]

    def expert_action(self):
        from envs import PhysicsError  # A plugin may import it this late, and must get our copy.

        assert PhysicsError.__module__.startswith(Simulator.__module__.partition(".")[0])
        return np.append(np.clip(20 * (self.ball - self.hand), -1, 1), -1).astype(np.float32)

    def describe(self):
        renderer = {"backend": "numpy", "device": "cpu", "software": True}
        return {"packages": {"reach": "1"}, "renderer": renderer}


BENCHMARK = Benchmark(
    Protocol(
        benchmark="reach",
        name="default",
        tasks=(Task("reach", "reach the ball", horizon=40),),
        episodes=10,
        cameras=(Camera("top", 32, 32),),
        proprioception=("x", "y", "gap"),
        action_space=ActionSpace("reach", ("dx", "dy", "close_gripper"), (-1,) * 3, (1,) * 3),
        control_hz=10,
        success_rule="any_step",
        top_score=1,
        seed=0,
        task_key="name",
        conditions=(Condition("official", "Anywhere in the far corner", paired=True),),
    ),
    "A point that must reach a ball",
    cameras=("top",),
    renderers=("numpy",),
    open_simulator=lambda protocol, renderer: ReachSimulator(protocol),
    requires={},
)
