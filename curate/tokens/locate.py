"""Finds a tokenizer's file. This runs on unchanged runs too, so it imports nothing heavy."""

from curate import hub, storage
from curate.config import missing_path
from curate.corpus import TOKENIZER, is_corpus
from curate.errors import UserError

TOKENIZER_CONFIG = "tokenizer_config.json"


def locate(name_or_address: str) -> str:
    """The address of the tokenizer.json for a file, a folder, a corpus or a Hub name."""
    address = storage.absolute(name_or_address)
    if storage.is_folder(address):
        if storage.exists(f"{address}/{TOKENIZER}"):
            return f"{address}/{TOKENIZER}"
        if is_corpus(address):
            raise UserError(f"The corpus {address} has no tokenizer. Build it with a `tokenize` step first.")
        raise UserError(f"{address} has no {TOKENIZER}. Give a tokenizer's file or folder, a corpus, or a Hub name.")
    if storage.exists(address):
        return address
    if not hub.is_name(name_or_address) or name_or_address.endswith(".json"):
        raise UserError(missing_path(address))
    return hub.fetch(name_or_address, TOKENIZER, optional=[TOKENIZER_CONFIG])
