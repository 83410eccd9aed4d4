import json

import numpy as np
import torch

from probes import TrainConfig, load_config
from probes.models.batch import Noise
from tests.helpers import QUICK, outcomes


def test_it_samples_both_modes_where_a_regression_would_give_their_mean(make_model, make_batch):
    head = make_model("head=flow", "hidden=[]", "chunk=1", "head_settings={width:32}").head
    context = torch.zeros(64, head.trunk[0].in_features)
    actions = torch.tensor([1.0, -1.0]).repeat(32).view(64, 1, 1).expand(-1, -1, 4)
    optimizer, batch = torch.optim.Adam(head.parameters(), 1e-2), make_batch(size=64)
    noise = Noise(batch)
    for _ in range(200):
        optimizer.zero_grad()
        head.compute_loss(context, actions, noise, None).backward()
        optimizer.step()
    sampled = head.sample_actions(context, noise).mean(dim=(1, 2))
    assert (sampled.abs() - 1).abs().median() < 0.15
    assert 0.25 < (sampled > 0).float().mean() < 0.75


def test_its_actions_follow_the_policy_seed_and_the_step(make_model, make_batch):
    model = make_model("head=flow")
    batch = make_batch(size=4)._replace(seeds=np.array([0, 1, 0, 0]), steps=np.array([0, 0, 4, 0]))
    first, *others = model.sample_actions(batch)
    assert [torch.allclose(first, other, atol=1e-6) for other in others] == [False, False, True]


def test_its_recipe_lists_the_heads_defaults():
    by_recipe, by_key = (
        load_config(TrainConfig, ["experiment=untuned", choice, "output=x"]).model
        for choice in ("model=dinov2_flow", "model.head=flow")
    )
    assert by_recipe == by_key


def test_exact_outcomes_do_not_depend_on_the_workers(tmp_path, cli):
    exact = ["exact=true", "traces=true", "policy.batch_size=2", "videos=0"]
    training = ["model.head=flow", "logger.mode=disabled", "trainer.checkpoint_every=20"]
    assert cli("train", *QUICK, *training, *exact, "workers=1", f"output={tmp_path}/a").status == 0
    first, second = tmp_path / "a" / "runs" / "step_0000020", tmp_path / "b"
    plan = [f"checkpoint={tmp_path}/a/checkpoints/step_0000020.ckpt", "tasks=[0,5]", "episodes=2"]
    plan += ["benchmark.horizon=40", "workers=2", f"output={second}"]
    assert cli("eval", *plan, *exact).status == 0
    assert outcomes(first) == outcomes(second)
    assert cli("diverge", first, second, "--json").json["identical"]
    method = json.loads((second / "run.json").read_text())["method"]
    assert (method["name"], method["model"]["head_settings"]["steps"]) == ("probe", 10)
    assert "reads_language" not in method
