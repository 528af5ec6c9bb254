"""The step that turns text into token ids."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Discriminator, Field, Tag

from curate import storage
from curate.config import Address, Count, PathOrName, Settings
from curate.steps.base import Columns, Step
from curate.tokens.locate import locate

if TYPE_CHECKING:
    from curate.batch import Batch
    from curate.engine.exchange import Resolver
    from curate.tokens.encoder import Encoder


class Bpe(Settings):
    vocab_size: Count = Field(8192, ge=257, le=1 << 20)


class Training(Settings):
    train: Bpe


# The tags are not option names, and so stay out of error messages.
TokenizerChoice = Annotated[
    Annotated[PathOrName, Tag("(name)")] | Annotated[Training, Tag("(training)")],
    Discriminator(lambda value: "(training)" if isinstance(value, dict | Training) else "(name)"),
]


class Tokenize(Step):
    """Writes token shards. Each document ends in the end token, and special tokens spelled in it stay ordinary text."""

    name = "tokenize"
    main_option = "tokenizer"

    tokenizer: TokenizerChoice = "openai-community/gpt2"
    """A Hub name, a tokenizer.json, another corpus, or `{train: {vocab_size: N}}` for a BPE of the train split."""
    end_token: str | None = None
    """The token that ends a document. By default, the tokenizer's own."""

    @cached_property
    def _file(self) -> str | None:
        return None if isinstance(self.tokenizer, Training) else locate(self.tokenizer)

    @cached_property
    def _encoders(self) -> dict[str | None, Encoder]:
        return {}

    def check(self, earlier: Sequence[Step]) -> list[str]:
        self.identity()
        return []

    def identity(self) -> Any:
        return self._file and Address(self._file)

    def encoder(self, trained: str | None = None) -> Encoder:
        """`trained` is the content of the tokenizer.json, if this step trains one."""
        from curate.tokens.encoder import Encoder

        if trained not in self._encoders:
            if trained is None:
                self._encoders[None] = Encoder(str(self._file), self.end_token, str(self.tokenizer))
            else:
                with tempfile.TemporaryDirectory() as folder:
                    storage.write_bytes(f"{folder}/tokenizer.json", trained.encode())
                    self._encoders[trained] = Encoder(f"{folder}/tokenizer.json", self.end_token, "trained BPE")
        return self._encoders[trained]

    def encode(self, batch: Batch, trained: str | None = None) -> Columns:
        ids = self.encoder(trained).encode(batch.text)
        return {"_tokens": ids, "n_tokens": ids.value_lengths()}

    def measure(self, batch: Batch) -> Columns:
        return self.encode(batch) if self._file else {}

    def resolver(self) -> Resolver | None:
        if not isinstance(self.tokenizer, Training):
            return None
        from curate.resolvers.vocabulary import Vocabulary

        return Vocabulary(self.tokenizer.train.vocab_size, self.encode)

    @property
    def measures(self) -> bool:
        return self._file is not None
