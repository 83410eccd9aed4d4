"""The benchmarks: their protocols, simulators and experts, and the rollout worker.

This package uses relative imports and needs only numpy, msgpack and the simulator at hand, so that
a worker can load it by path in an interpreter where manipaudit is not installed.
"""

from . import wire as wire
from .benchmark import Benchmark, Hand
from .conditions import ConditionTable
from .episode import Episode
from .errors import InputError, PhysicsError, SetupError
from .progress import HASH_DIGITS as HASH_DIGITS
from .progress import HASH_STRIDE as HASH_STRIDE
from .progress import Observation, Progress
from .protocol import ActionSpace, Camera, Condition, Gripper, Protocol, Task
from .protocol import video_stride as video_stride
from .registry import all_benchmarks, find_benchmark
from .registry import is_plugin as is_plugin
from .simulator import Simulator

__all__ = [
    "ActionSpace",
    "Benchmark",
    "Camera",
    "Condition",
    "ConditionTable",
    "Episode",
    "Gripper",
    "Hand",
    "InputError",
    "Observation",
    "PhysicsError",
    "Progress",
    "Protocol",
    "SetupError",
    "Simulator",
    "Task",
    "all_benchmarks",
    "find_benchmark",
]
