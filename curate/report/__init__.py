"""Self-contained HTML reports, drawn from the files that a command left."""

from __future__ import annotations

import os

from curate import storage
from curate.config import missing_path
from curate.corpus import Corpus, is_corpus
from curate.errors import UserError


def write_report(path: str | os.PathLike[str]) -> str:
    """Writes report.html into a corpus, run, score or search, or beside a mixture file. Returns its address."""
    from curate.report import corpus, page, training

    address = storage.absolute(path)
    target = f"{address}/report.html"
    if not storage.exists(address):
        raise UserError(missing_path(address))
    if not storage.is_folder(address):
        target, content = f"{os.path.splitext(address)[0]}.report.html", training.mixture_page(address)
    elif is_corpus(address):
        content = corpus.corpus_page(Corpus.open(address))
    elif kind := next((kind for kind in training.PAGES if storage.exists(f"{address}/{kind}.json")), None):
        content = training.PAGES[kind](address, storage.read_json(f"{address}/{kind}.json"))
    else:
        raise UserError(f"{address} holds no finished corpus, run, score or search. Give the --out folder of one.")
    storage.write_bytes(target, page.render(content).encode())
    return target
