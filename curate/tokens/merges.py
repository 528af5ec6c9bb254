"""The child process of `train_bpe`: text with zeros between documents in, a last line of merges in hex out."""

import json
import re
import sys

from gigatoken.gigatoken_rs import pretokenized_counts, train_bpe

DISTINCT_BYTES = 8 << 20


def main(vocab_size: int) -> None:
    pieces, sample = re.findall(rb"(?s).{1,16384}[\x80-\xbf]*", sys.stdin.buffer.read()), b""
    for stride in (16, 4, 2, 1):
        larger = b"".join(pieces[::stride])
        if sum(len(word) for word, _ in pretokenized_counts(larger, separator=b"\0")) > DISTINCT_BYTES:
            break
        sample = larger
    merges = train_bpe(sample, vocab_size, [], separator=b"\0")[1] if sample.strip(b"\0") else []
    print("\n" + json.dumps([(left.hex(), right.hex()) for left, right in merges]))


if __name__ == "__main__":
    main(int(sys.argv[1]))
