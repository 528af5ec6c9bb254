"""Corpora in which no word occurs twice, so that a token's id says where it came from."""

import json
import random
from dataclasses import dataclass

from tokenizers import Tokenizer, models, pre_tokenizers

import curate

END = 0


@dataclass
class Numbered:
    path: str
    rows: dict  # by id; each has its `ids`, end token included

    def ids(self, split="train", where=lambda row: True):
        """The documents of a split in stored order, as lists of token ids."""
        names = curate.Corpus.open(self.path).documents(split, ["id"])["id"].to_pylist()
        return [self.rows[name]["ids"] for name in names if where(self.rows[name])]

    def tokens(self, split="train", where=lambda row: True):
        return [token for document in self.ids(split, where) for token in document]


def word_tokenizer(path, size):
    tokenizer = Tokenizer(models.WordLevel({"</s>": END} | {f"w{n}": n for n in range(1, size)}, unk_token="w1"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.add_special_tokens(["</s>"])
    tokenizer.save(str(path))
    return str(path)


def build(folder, tokenizer, first_word, lengths, shards=1, validation=0.0, score=lambda number: number % 5):
    """A corpus of documents with these counts of words."""
    rows, word = {}, first_word
    for number, length in enumerate(lengths):
        ids = list(range(word, word := word + length))
        columns = {"score": score(number), "copies": number % 4, "url": f"https://site{number % 3}.example/{number}"}
        text = " ".join(f"w{n}" for n in ids)
        rows[f"{folder.name}-{number}"] = {"id": f"{folder.name}-{number}", "text": text, "ids": [*ids, END], **columns}
    inputs = [folder.with_name(f"{folder.name}-{shard}.jsonl") for shard in range(shards)]
    for shard, file in enumerate(inputs):
        part = list(rows.values())[len(rows) * shard // shards : len(rows) * (shard + 1) // shards]
        file.write_text("".join(json.dumps({k: v for k, v in row.items() if k != "ids"}) + "\n" for row in part))
    steps = [{"split": {"validation": validation}}] * bool(validation) + [{"tokenize": {"tokenizer": tokenizer}}]
    corpus = curate.run({"steps": steps}, inputs, out=folder, workers=1)
    assert len(corpus.shards("train")) == shards
    return Numbered(corpus.path, rows)


def lengths(count, longest, seed):
    draw = random.Random(seed)
    return [draw.randint(1, longest) for _ in range(count)]
