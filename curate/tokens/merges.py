"""The child process of `train_bpe`: text with zeros between documents in, a last line of merges in hex out."""

import json
import sys

from gigatoken.gigatoken_rs import pretokenized_counts, train_bpe

DISTINCT_BYTES = 8 << 20


def main(vocab_size: int) -> None:
    sample = sys.stdin.buffer.read()
    while sum(len(word) for word, _ in pretokenized_counts(sample, separator=b"\0")) > DISTINCT_BYTES:
        pieces = sample.split(b"\0")
        sample = b"\0".join(pieces[::2]) if len(pieces) > 1 else sample[: len(sample) // 2]
    merges = train_bpe(sample, vocab_size, [], separator=b"\0")[1] if sample.strip(b"\0") else []
    print("\n" + json.dumps([(left.hex(), right.hex()) for left, right in merges]))


if __name__ == "__main__":
    main(int(sys.argv[1]))
