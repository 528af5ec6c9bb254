import functools
import inspect
import json
import textwrap

import pyarrow as pa
import pytest
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, trainers

from curate.errors import UserError
from curate.tokens.encoder import Encoder
from curate.tokens.locate import locate
from curate.tokens.training import train_bpe

HUB = {
    "gpt2": "openai-community/gpt2",
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "bert": "google-bert/bert-base-uncased",
    "roberta": "FacebookAI/roberta-base",
    "t5": "google-t5/t5-small",
}
TEXT = [inspect.getsource(textwrap), inspect.getsource(functools), "Köln 東京です。12345 67890 " * 30]
QWEN_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def qwen_like(trained):
    """Normalizes, splits by a pattern of its own, and has an added token that is not special."""
    split = {"type": "Split", "pattern": {"Regex": QWEN_PATTERN}, "behavior": "Isolated", "invert": False}
    splitter = {"type": "Sequence", "pretokenizers": [split, trained["pre_tokenizer"] | {"use_regex": False}]}
    tokenizer = Tokenizer.from_str(json.dumps(trained | {"pre_tokenizer": splitter, "normalizer": {"type": "NFC"}}))
    tokenizer.add_tokens(["<think>", "of"])
    return tokenizer.to_str()


def llama_like(**stages):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    fallback = [f"<0x{byte:02X}>" for byte in range(256)]
    tokenizer.train_from_iterator(TEXT, trainers.BpeTrainer(vocab_size=900, special_tokens=["</s>", *fallback]))
    tokenizer.pre_tokenizer = None
    for stage, value in stages.items():
        setattr(tokenizer, stage, value)
    config = json.loads(tokenizer.to_str())
    config["model"]["byte_fallback"] = True
    return json.dumps(config | {"added_tokens": config["added_tokens"][:1]})


@pytest.fixture(scope="session")
def tokenizer_file(tmp_path_factory):
    """The path of a tokenizer by its short name."""
    folder = tmp_path_factory.mktemp("tokenizers")
    trained = train_bpe([pa.array(TEXT, pa.large_string())], 1500).decode()
    prepend = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    made = {
        "trained": lambda: trained,
        "qwen": lambda: qwen_like(json.loads(trained)),
        "llama": lambda: llama_like(normalizer=prepend),
        "mistral": lambda: llama_like(pre_tokenizer=pre_tokenizers.Metaspace(prepend_scheme="first", split=False)),
    }

    @functools.cache
    def find(name):
        if name in made:
            (folder / f"{name}.json").write_text(made[name](), "utf-8")
            return str(folder / f"{name}.json")
        try:
            return locate(HUB[name])
        except UserError:
            pytest.skip(f"needs {HUB[name]} from the Hub")

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TOKENIZERS_PARALLELISM", "false")  # other tests fork
        yield find


@pytest.fixture(scope="session")
def loaded(tokenizer_file):
    """Our encoder for a short name, and a function that gives the library's own ids."""

    @functools.cache
    def load(name):
        encoder, library = Encoder(tokenizer_file(name)), Tokenizer.from_file(tokenizer_file(name))
        library.encode_special_tokens = True
        end = encoder.record().end_token_id
        return encoder, lambda texts: [[*library.encode(text, add_special_tokens=False).ids, end] for text in texts]

    return load
