import pytest
import torch

import curate_train
from curate import UserError
from curate.tokens.encoder import Encoder
from curate_train.evaluation.rows import encode
from curate_train.training.checkpoints import load_model


@pytest.mark.parametrize("settings", [{}, {"kv_heads": 1, "nope_every": 2, "tie_embeddings": False}])
def test_transformers_gives_the_same_logits(mixture, tmp_path, language, settings):
    transformers = pytest.importorskip("transformers")
    curate_train.train(mixture(train={"architecture": "llama", "layers": 2} | settings), out=tmp_path / "run")
    curate_train.export_hf(tmp_path / "run", tmp_path / "hf")
    text = language("abcdefg", 1)[0][:100]
    ids = transformers.AutoTokenizer.from_pretrained(tmp_path / "hf")(text, return_tensors="pt").input_ids
    assert ids[0].tolist() == encode(Encoder(str(tmp_path / "run/tokenizer.json")), [text])[0].tolist()
    theirs = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "hf")
    ours, _ = load_model(tmp_path / "run", torch.device("cpu"))
    torch.testing.assert_close(theirs(ids).logits, ours.logits(ours(ids)), atol=1e-4, rtol=1e-4)


def test_the_fast_architecture_is_refused_with_the_setting_to_use(mixture, tmp_path):
    curate_train.train(mixture(steps=1), out=tmp_path / "run")
    with pytest.raises(UserError, match=r"train\.architecture=llama"):
        curate_train.export_hf(tmp_path / "run", tmp_path / "hf")
