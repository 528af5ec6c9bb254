"""Which held-out documents occur in a training source.

Documents are compared as tokens, which works for token files too and reads no training text. Lengths and two tokens
rule out nearly all, so the cost is one pass over each source's document offsets. Only exact copies are found, give or
take white space at the ends of the held-out one: near copies are for the `decontaminate` step.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from curate.mixture.sources import Segment, Source
from curate.tokens.encoder import Encoder
from curate_train.evaluation.rows import encode


def _sketch(length: np.ndarray, first: np.ndarray, middle: np.ndarray) -> np.ndarray:
    return (length.astype(np.int64) << 36) ^ (first.astype(np.int64) << 18) ^ middle.astype(np.int64)


def _candidates(segment: Segment, lengths: np.ndarray, sketches: np.ndarray, end_id: int) -> Iterable[np.ndarray]:
    offsets, tokens = np.asarray(segment.offsets, np.int64), segment.tokens
    starts, stops = offsets[:-1], offsets[1:]
    likely = np.isin(stops - starts, np.concatenate([lengths, lengths + 1]))
    if len(segment.bounds):  # a slice holds only the documents in its runs
        runs = np.searchsorted(segment.starts, starts, side="right") - 1
        likely &= (runs >= 0) & (starts < (np.asarray(segment.starts) + np.diff(segment.bounds))[runs])
    starts, stops = starts[likely], stops[likely]
    stops = stops - (tokens[stops - 1] == end_id)
    likely = np.isin(_sketch(stops - starts, tokens[starts], tokens[(starts + stops) // 2]), sketches)
    return (tokens[start:stop] for start, stop in zip(starts[likely], stops[likely], strict=True))


def seen_in_training(texts: Sequence[str], sources: Iterable[Source], encoder: Encoder) -> set[str]:
    spellings = [(text, spelling) for text in texts for spelling in {text, text.strip()}]
    encoded = encode(encoder, [spelling for _, spelling in spellings])
    owners, marks = defaultdict(set), []
    for (text, _), ids in zip(spellings, encoded, strict=True):
        if len(ids):
            owners[ids.astype(np.int32).tobytes()].add(text)
            marks.append((len(ids), ids[0], ids[len(ids) // 2]))
    lengths, firsts, middles = np.array(marks, np.int64).reshape(-1, 3).T
    sketches, end_id, seen = _sketch(lengths, firsts, middles), encoder.record().end_token_id, set()
    for source in {source.fingerprint: source for source in sources}.values():
        for index in np.flatnonzero(source.segments[:, 0] == 0):  # later segments are further copies
            for ids in _candidates(source.open(int(index)), lengths, sketches, end_id):
                seen |= owners.get(ids.astype(np.int32).tobytes(), set())
    return seen
