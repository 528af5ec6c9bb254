"""Rewords the readers' errors for files that are not a pipeline's input, where `--set input...` would not help."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from curate.errors import UserError

_REWORDINGS = {
    r"--set input\.text=": "--text ",
    r", or read what is sound with --set \S+": ".",
    r"Name its encoding, such as --set [^,.]+\.encoding=\w+": "Save it as UTF-8",
    r"Set the input's `format`.*": "Give it an ending such as .jsonl, .csv, .parquet or .txt.",
}


@contextmanager
def without_input_options() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        message = str(error)
        for pattern, advice in _REWORDINGS.items():
            message = re.sub(pattern, advice, message)
        raise UserError(message) from None
