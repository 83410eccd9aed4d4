import json
import shutil

import pytest
import torch

from probes.data.store import JOURNAL, MANIFEST
from probes.models.bert import Bert, BertConfig
from tests.helpers import QUICK, read_lines

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
BRIEF = [*QUICK, "logger.mode=disabled", "videos=0", "workers=1", "episodes=1"]
WORDS = "[PAD] [UNK] [CLS] [SEP] [MASK] touch lift the red green blue block"


@pytest.fixture(scope="module")
def tiny_bert(tmp_path_factory):
    """A BERT with random weights and the toy's words."""
    from transformers import BertConfig, BertModel, BertTokenizer

    folder, vocabulary = (
        tmp_path_factory.mktemp("bert"),
        {w: i for i, w in enumerate(WORDS.split())},
    )
    sizes = {"hidden_size": 12, "intermediate_size": 12, "num_hidden_layers": 1}
    BertModel(BertConfig(vocab_size=len(vocabulary), **sizes)).save_pretrained(folder)
    BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    return folder


def test_it_reads_the_sentence_and_not_the_task_key(make_model, make_batch, tiny_bert):
    model = make_model(f"language={tiny_bert}").train()
    batch = make_batch(sentence="lift the red block")
    actions = model.sample_actions(batch)
    assert torch.equal(model.sample_actions(batch._replace(task_keys=["other"] * 2)), actions)
    for sentence in ("lift the blue block", "", "red " * 1000):
        other = batch._replace(instructions=[sentence] * 2)
        assert not torch.equal(model.sample_actions(other), actions)
    assert not any(parameter.requires_grad for parameter in model.task_codes.bert.parameters())


def test_a_model_with_a_head_and_the_first_releases_names_gives_transformers_tokens():
    import transformers

    sizes = {"hidden_size": 24, "intermediate_size": 16, "num_hidden_layers": 2, "vocab_size": 9}
    torch.manual_seed(0)
    theirs = transformers.BertForMaskedLM(transformers.BertConfig(**sizes)).eval()
    for weight in theirs.parameters():
        torch.nn.init.normal_(weight, std=0.5)
    released = {
        name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): weight
        for name, weight in theirs.state_dict().items()
    }
    ours, ids = Bert(BertConfig(**sizes)), torch.tensor([2, 7, 5, 8, 3])
    ours.load_released(released)
    torch.testing.assert_close(ours(ids), theirs.bert(ids[None]).last_hidden_state[0])


def test_its_checkpoint_stands_alone_takes_new_sentences_and_is_not_named_the_probe(
    tmp_path, cli, tiny_bert
):
    encoder, training = shutil.copytree(tiny_bert, tmp_path / "bert"), tmp_path / "training"
    assert cli("train", *BRIEF, f"model.language={encoder}", f"output={training}").status == 0
    recipe = json.loads((training / "training.json").read_text())["recipe"]
    assert recipe["model"]["language"] == str(encoder)

    shutil.rmtree(encoder)
    plan = [f"checkpoint={training}/checkpoints/step_0000020.ckpt", "tasks=[1]", "episodes=1"]
    assert cli("eval", *plan, f"output={tmp_path / 'run'}", "--json").json["statuses"] == {"ok": 1}
    method = json.loads((tmp_path / "run" / "run.json").read_text())["method"]
    assert (method["name"], method["reads_language"]) == ("language control", True)


@pytest.mark.parametrize("setting", ["model.task_code=false", "model.per_task=true"])
def test_a_setting_that_would_leave_it_unused_is_refused(cli, setting):
    refusal = cli("train", f"model.language={MINILM}", setting, "output=x").refusal
    assert setting.partition("=")[0] in refusal


def test_a_folder_without_a_bert_is_refused_before_any_demo(tmp_path, cli, no_simulator):
    (tmp_path / "config.json").write_text('{"model_type": "gpt2"}')
    ran = cli("train", *BRIEF, f"model.language={tmp_path}", f"output={tmp_path / 'training'}")
    assert "model.language" in ran.refusal


def test_demos_with_a_tasks_name_but_no_sentence_are_refused(tmp_path, cli, tiny_bert):
    store = tmp_path / "store"
    cli("collect", "benchmark=toy", "tasks=[0,5]", "data.demos=1", "workers=1", f"output={store}")
    rows = [{**row, "instruction": None} for row in read_lines(store / JOURNAL)]
    (store / JOURNAL).write_text("".join(json.dumps(row) + "\n" for row in rows))
    manifest = json.loads((store / MANIFEST).read_text())
    manifest["protocol"]["task_key"] = "name"
    (store / MANIFEST).write_text(json.dumps(manifest))
    settings = [f"model.language={tiny_bert}", f"data.path={store}", f"output={tmp_path / 'out'}"]
    ran = cli("train", *BRIEF, *settings)
    assert ran.status == 2
    assert str(store) in ran.err.splitlines()[-1]


@pytest.mark.sims
def test_the_embedding_is_the_pretrained_models_mean_token(make_model):
    from transformers import AutoModel, AutoTokenizer

    sentence = "Pick up the black bowl and place it on the plate."
    tokens = AutoTokenizer.from_pretrained(MINILM)(sentence, return_tensors="pt")
    mean = AutoModel.from_pretrained(MINILM)(**tokens).last_hidden_state[0].mean(dim=0)
    embedding = make_model(f"language={MINILM}").task_codes.embed(sentence)
    torch.testing.assert_close(embedding, mean / mean.norm(), atol=1e-5, rtol=0)
