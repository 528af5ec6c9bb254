import gzip
import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from curate import storage
from curate.errors import UserError
from curate.readers import units
from curate.readers.discovery import discover
from curate.readers.reading import TABLE_ROWS
from curate.readers.spec import InputSpec

ROWS = [{"n": number, "text": random.Random(number).randbytes(1000).hex()} for number in range(10_000)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The same 20 MB in several layouts."""
    folder = tmp_path_factory.mktemp("large")
    content = "".join(json.dumps(row) + "\n" for row in ROWS).encode()
    (folder / "a.jsonl").write_bytes(content)
    (folder / "a.jsonl.gz").write_bytes(gzip.compress(content, 1))
    pq.write_table(pa.Table.from_pylist(ROWS), folder / "a.parquet", row_group_size=2000)
    return folder


def numbers(found):
    return [n for unit in found for table in units.read(unit, units.ReadNotes()) for n in table["n"].to_pylist()]


@pytest.mark.parametrize("name, spread", [("a.jsonl", True), ("a.parquet", True), ("a.jsonl.gz", False)])
def test_a_file_gives_a_few_units_and_a_small_sample(folder, name, spread):
    (source,) = discover([InputSpec(path=folder / name)])
    cut = list(units.cut(source))
    assert 3 <= len(cut) <= 8
    assert numbers(cut) == list(range(len(ROWS)))
    sample = units.sample(source, 4)
    sampled = numbers(sample)
    assert len(sample) == 4
    assert 1000 < len(set(sampled)) == len(sampled) < 3000
    assert (max(sampled) > 6000) == spread
    assert sum(unit.stored_bytes for unit in sample) / source.size == pytest.approx(len(sampled) / len(ROWS), rel=0.1)


def test_millions_of_tiny_documents_come_in_bounded_tables(tmp_path):
    (tmp_path / "a.txt").write_text("a\n" * 1_000_000)
    sizes = [len(table) for table in units.read_all(InputSpec(path=tmp_path, format="lines"))]
    assert sum(sizes) == 1_000_000
    assert max(sizes) <= TABLE_ROWS


def test_many_small_files_share_a_table(read, tmp_path):
    for number in range(100):
        (tmp_path / f"{number:02}.jsonl").write_text(json.dumps({"text": "t", "n": number or 0.5}))
    assert len(list(units.read_all(InputSpec(path=tmp_path)))) < 3
    assert read(tmp_path)["n"] == [0.5, *range(1, 100)]


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.csv", "a.txt", "a.warc.gz"])
def test_an_empty_file_has_no_documents(read_bytes, name):
    assert read_bytes(name, b"").rows == read_bytes(name, gzip.compress(b"")).rows == []


def test_s3_gives_the_same_documents_as_a_disk(read, folder, monkeypatch):
    s3fs, server = pytest.importorskip("s3fs"), pytest.importorskip("moto.server")
    moto = server.ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    moto.start()
    try:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{moto.get_host_and_port()[1]}")
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "test")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "test")
        monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        s3fs.S3FileSystem.clear_instance_cache()
        storage.filesystem("s3://").mkdir("inputs")
        for path in folder.iterdir():
            storage.write_bytes(f"s3://inputs/all/{path.name}", path.read_bytes())
        assert read("s3://inputs/all").rows == read(folder).rows
        (before,) = discover([InputSpec(path="s3://inputs/all/*.jsonl")])
        storage.write_bytes(before.files[0].address, b" " * before.size)
        assert discover([before.spec])[0].files[0].stamp != before.files[0].stamp
    finally:
        s3fs.S3FileSystem.clear_instance_cache()
        moto.stop()


@pytest.mark.parametrize("name, start", [("a.csv", "text\n"), ("a.json", '[{"text": "a", "n": [')])
def test_a_record_of_millions_of_values_is_refused(read_bytes, name, start):
    with pytest.raises(UserError, match="too large"):
        read_bytes(name, start + "0," * 9_000_000 + "0]}]")
