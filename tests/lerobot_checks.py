"""Run in lerobot's interpreter: the largest gap between a run's actions and `select_action`'s."""

import base64
import io
import json
import sys
from pathlib import Path

import numpy as np
import torch
from lerobot.envs.utils import preprocess_observation
from lerobot.policies import make_pre_post_processors
from lerobot.policies.act.modeling_act import ACTPolicy
from PIL import Image

checkpoint, run = sys.argv[1:]
policy = ACTPolicy.from_pretrained(checkpoint)
before, after = make_pre_post_processors(policy.config, checkpoint)
gaps = []
for path in Path(run).glob("interactions/*.json"):
    policy.reset()
    for turn in json.loads(path.read_text())["turns"]:
        pixels = {
            name: np.array(Image.open(io.BytesIO(base64.b64decode(png))))
            for name, png in turn["images"].items()
        }
        seen = {"pixels": pixels, "agent_pos": np.array(turn["proprioception"])}
        for ours in turn["actions"]:  # It reads a new observation only once its queue is empty.
            with torch.inference_mode():
                theirs = after(policy.select_action(before(preprocess_observation(seen))))
            gaps.append(np.abs(theirs[0].numpy() - ours).max())
print(max(gaps))
