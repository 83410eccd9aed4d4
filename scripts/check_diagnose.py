"""Plant mismatches in a LIBERO probe, and see whether `diagnose` ranks the right fix first.

Usage: python scripts/check_diagnose.py TRAINING_FOLDER OUTPUT_FOLDER [BENCHMARK]
"""

import json
import subprocess
import sys
import time
from pathlib import Path

from processes import MANIPAUDIT

EXAMPLE = Path(__file__).resolve().parent.parent / "examples" / "mismatched.py"

# Each fault of the example, and the setting that undoes it for a probe with chunks of 8.
FIXES = {
    "rotated": "policy.observation.flip=both",
    "upside_down": "policy.observation.flip=vertical",
    "mirrored": "policy.observation.flip=horizontal",
    "bgr": "policy.observation.bgr=true",
    "swapped": "policy.observation.swap_cameras=[agentview,robot0_eye_in_hand]",
    "inverted_gripper": "policy.action.gripper=[1,-1]",
    "one_is_open": "policy.action.gripper=[1,0]",
    "in_metres": "policy.action.scale=[20,20,20,2,2,2,1]",
    "too_large": "policy.action.scale=[0.1,0.1,0.1,0.1,0.1,0.1,1]",
    "quaternion": "policy.action.rotation=quaternion_xyzw",
    "6d": "policy.action.rotation=6d",
    "padded": "policy.chunk=8",
}
SINGLE = [
    "rotated",
    "upside_down",
    "swapped",
    "inverted_gripper",
    "in_metres",
    "quaternion",
    "padded",
]
DOUBLE = [
    ["mirrored", "one_is_open"],
    ["swapped", "too_large"],
    ["bgr", "6d"],
    ["upside_down", "6d"],
]


def diagnose(training: str, output: Path, benchmark: str, faults: list[str]) -> bool:
    began = time.monotonic()
    settings = [
        *("policy=python", f"policy.target={EXAMPLE}:Mismatched", f"benchmark={benchmark}"),
        f"policy.arguments.checkpoint={json.dumps(training)}",
        f"policy.arguments.faults={json.dumps(faults)}",
        f"output={output / ('-'.join(faults) or 'unchanged')}",
    ]
    command = [MANIPAUDIT, "diagnose", *settings, "--json"]
    result = json.loads(subprocess.check_output(command))
    first = result["suspects"][0] if result["suspects"] else {"settings": [], "score": None}
    is_right = set(first["settings"]) == {FIXES[fault] for fault in faults}
    print(
        f"{' and '.join(faults) or 'no fault'}: {'right' if is_right else 'WRONG'} in "
        f"{time.monotonic() - began:.0f} s; score {result['score']}, and {first['score']} with "
        f"{' '.join(first['settings']) or 'no change'}",
        flush=True,
    )
    return is_right


def main(training: str, output: str, benchmark: str = "libero_goal") -> None:
    diagnose(training, Path(output), benchmark, [])
    cases = [[fault] for fault in SINGLE] + DOUBLE
    right = sum(diagnose(training, Path(output), benchmark, faults) for faults in cases)
    print(f"The right fix came first in {right} of {len(cases)}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
