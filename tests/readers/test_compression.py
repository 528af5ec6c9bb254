import bz2
import gzip
import json
import lzma
import random

import lz4.frame
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from curate.errors import UserError
from curate.readers.compression import PIECE, BadData, codec_of, decompress

CODECS = {
    "gz": gzip.compress,
    "zst": lambda content: pa.compress(content, "zstd", asbytes=True),
    "bz2": lambda content: bz2.compress(content, 1),
    "xz": lambda content: lzma.compress(content, preset=0),
    "lz4": lz4.frame.compress,
}
each_codec = pytest.mark.parametrize("ending", CODECS)


@each_codec
@given(members=st.lists(st.binary(max_size=200), min_size=1, max_size=4), step=st.integers(1, 100))
def test_members_come_back_whole_however_the_stream_is_divided(ending, members, step):
    stored = b"".join(map(CODECS[ending], members)) + bytes(3)
    pieces = [stored[at : at + step] for at in range(0, len(stored), step)]
    assert b"".join(decompress(codec_of(stored), pieces)) == b"".join(members)


@pytest.mark.parametrize("step", [1, 7, 20, 1000])
def test_a_gzip_header_with_a_name_and_extra_field_may_straddle_pieces(step):
    plain = gzip.compress(b"content" * 9)
    stored = (plain[:3] + b"\x0c" + plain[4:10] + b"\x0c\x00sl\x08\x0012345678" + b"name.txt\0" + plain[10:]) * 3
    pieces = [stored[at : at + step] for at in range(0, len(stored), step)]
    assert b"".join(decompress(codec_of(stored), pieces)) == b"content" * 27


@each_codec
@pytest.mark.parametrize("size", [PIECE, 8 * PIECE + 1])
def test_a_bomb_comes_in_bounded_pieces(ending, size):
    stored = CODECS[ending](bytes(size))
    sizes = [len(piece) for piece in decompress(codec_of(stored), [stored])]
    assert sum(sizes) == size
    assert max(sizes) <= PIECE


@each_codec
def test_every_cut_is_noticed(ending):
    stored = CODECS[ending](b"some text " * 20)
    for end in range(1, len(stored)):
        with pytest.raises(BadData):
            list(decompress(codec_of(stored), [stored[:end]]))


@each_codec
@pytest.mark.parametrize("unit", [None, 50_000])
def test_a_cut_off_file_is_an_error_unless_salvaged(read_bytes, ending, unit):
    texts = [random.Random(seed).randbytes(200).hex() for seed in range(1000)]
    stored = CODECS[ending]("".join(json.dumps({"text": text}) + "\n" for text in texts).encode())
    name = f"a.jsonl.{ending}"
    assert read_bytes(name, stored, unit)["text"] == texts
    with pytest.raises(UserError, match=rf"{name}: the file is cut off.*salvage"):
        read_bytes(name, stored[: len(stored) // 2], unit)
    salvaged = read_bytes(name, stored[: len(stored) // 2], unit, salvage=True)
    assert salvaged.notes.damage == {name: "the file is cut off"}
    assert len(salvaged.rows) > 200
    assert salvaged["text"] == texts[: len(salvaged.rows)]


def test_a_wrong_checksum_is_damage(read_bytes):
    stored = gzip.compress(b'{"text": "a"}\n')
    with pytest.raises(UserError, match="corrupt"):
        read_bytes("a.jsonl.gz", stored[:-8] + bytes(4) + stored[-4:])


def test_compression_is_told_by_content_not_by_name(read_bytes):
    assert read_bytes("a.jsonl", gzip.compress(b'{"text": "a"}'))["text"] == ["a"]
    assert read_bytes("a.jsonl.gz", b'{"text": "a"}')["text"] == ["a"]
