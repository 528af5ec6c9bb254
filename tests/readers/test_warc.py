import gzip
import random
import zlib

import brotli
import pytest

from curate.errors import UserError
from curate.readers.reading import MAX_PAGE

PAGE = b"<html><body><p>K\xf6ln</p></body></html>"


def record(number, body=PAGE, http=b"Content-Type: text/html", status=200, kind=b"response"):
    content = b"HTTP/1.1 %d OK\r\n%s\r\n\r\n%s" % (status, http, body) if kind == b"response" else body
    return (
        b"WARC/1.0\r\nWARC-Type: %s\r\nWARC-Record-ID: <urn:%d>\r\nWARC-Target-URI: http://a.example/%d\r\n"
        b"Content-Length: %d\r\n\r\n%s\r\n\r\n" % (kind, number, number, len(content), content)
    )


def encoded(name):
    return b"Content-Type: text/html\r\nContent-Encoding: " + name


@pytest.mark.parametrize("store", [bytes, gzip.compress])
@pytest.mark.parametrize(
    "old, new",
    [
        (b"WARC/1.0", b"WA?C"),
        (b"Content-Length: ", b"Content-Length: x"),
        (b"Content-Length", b"Content"),
        (b"WARC-Type:", b"WARC-Type"),
        (b"Length: 81", b"Length: 50"),
        (b"Length: 81", b"Length: 150"),
        (b"Length: 81", b"Length: 99999"),
    ],
)
def test_a_broken_header_costs_its_record_alone(read_bytes, store, old, new):
    records = [record(0), record(1), record(2), record(3, gzip.compress(PAGE), encoded(b"gzip")), record(4)]
    assert old in records[1]
    records[1] = records[1].replace(old, new)
    result = read_bytes("a.warc", b"".join(map(store, records)))
    assert result["_drop"] == [None, "broken_record", None, None, None]
    assert result["html"] == [PAGE, b"", PAGE, PAGE, PAGE]
    assert result["id"][2:] == ["<urn:2>", "<urn:3>", "<urn:4>"]


@pytest.mark.parametrize("store", [bytes, gzip.compress])
def test_a_cut_anywhere_in_a_record_is_an_error_unless_salvaged(read_bytes, store):
    first, second = store(record(0)), store(record(1))
    for end in range(1, len(second) - 4):
        with pytest.raises(UserError, match=r"a\.warc: the file is cut off"):
            read_bytes("a.warc", first + second[:end])
    salvaged = read_bytes("a.warc", first + second[: len(second) // 2], salvage=True)
    assert salvaged["html"][0] == PAGE
    assert not any(salvaged["html"][1:])
    assert list(salvaged.notes.damage) == ["a.warc"]


def chunked(body):
    return b"5;name=value\r\n%s\r\n%x\r\n%s\r\n0\r\nTrailer: x\r\n\r\n" % (body[:5], len(body) - 5, body[5:])


@pytest.mark.parametrize(
    "body, http",
    [
        (brotli.compress(PAGE), encoded(b"br")),
        (zlib.compress(PAGE), encoded(b"deflate")),
        (zlib.compress(PAGE, wbits=-15), encoded(b"Deflate")),
        (gzip.compress(PAGE)[:-8], encoded(b"x-gzip")),
        (gzip.compress(brotli.compress(PAGE)), encoded(b"br, gzip")),
        (chunked(gzip.compress(PAGE)), encoded(b"gzip\r\nTransfer-Encoding: chunked")),
        (PAGE, encoded(b"gzip\r\nTransfer-Encoding: chunked")),
        (PAGE, encoded(b"br")),
        (PAGE, b"Server: says no type"),
    ],
)
def test_a_body_is_decoded_as_far_as_its_bytes_bear_out(read_bytes, body, http):
    assert read_bytes("a.warc", record(0, body, http))["html"] == [PAGE]


def test_every_response_is_a_row_and_other_records_are_counted(read_bytes):
    records = [
        record(0, http=b'content-type: TEXT/HTML; Charset="ISO-8859-1"'),
        record(1, status=404),
        record(2, b"%PDF", b"Content-Type: application/pdf"),
        record(3, gzip.compress(bytes(MAX_PAGE + 1), 1), encoded(b"gzip")),
        record(4, brotli.compress(bytes(MAX_PAGE + 1), quality=1), encoded(b"br")),
        record(5, bytes(2 * MAX_PAGE)),
        record(6, b"\x00\x01\x02", encoded(b"gzip")),
        record(7, b"GET /", kind=b"request"),
    ]
    result = read_bytes("a.warc", b"".join(records))
    assert result["_drop"] == [None, "http_status", "not_html", "too_large", "too_large", "too_large", "broken_body"]
    assert result["url"] == [f"http://a.example/{number}" for number in range(7)]
    assert result["charset"][0] == "iso-8859-1"
    assert result.notes.counts == {"request_records": 1}


@pytest.mark.parametrize("layout", ["by record", "whole", "plain"])
def test_cutting_changes_no_record_even_when_one_holds_an_archive(read_bytes, layout):
    noise = random.Random(0).randbytes
    inner = b"".join(gzip.compress(record(1000 + number, noise(3000))) for number in range(60))
    records = [record(number, inner if number in (20, 59) else noise(5000)) for number in range(60)]
    stored = {
        "by record": b"".join(gzip.compress(each, 0) for each in records),
        "whole": gzip.compress(b"".join(records)),
        "plain": b"".join(records),
    }[layout]
    whole, parts = read_bytes("a.warc", stored), read_bytes("a.warc", stored, unit=30_000)
    assert len(parts.units) > 5
    assert all(unit.span for unit in parts.units) == (layout == "by record")
    assert parts.rows == whole.rows
    assert whole["id"] == [f"<urn:{number}>" for number in range(60)]


def test_wet_gives_text_and_arc_gives_pages(read_bytes):
    wet = read_bytes("a.warc.wet", record(0, "Köln".encode(), kind=b"conversion"))
    assert (wet["id"], wet["text"], wet["url"]) == (["<urn:0>"], ["Köln"], ["http://a.example/0"])
    content = b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n" + PAGE
    arc = read_bytes(
        "a.arc",
        b"filedesc://a.arc 0.0.0.0 20080430204825 text/plain 4\n1 0\n\n"
        b"http://a.example/a b 192.0.2.1 20080430204826 text/html %d\n%s\n" % (len(content), content),
    )
    assert (arc["html"], arc["url"], arc["date"]) == ([PAGE], ["http://a.example/a b"], ["2008-04-30T20:48:26Z"])


def test_another_kind_of_file_is_refused(read_bytes):
    with pytest.raises(UserError, match="not a WARC file"):
        read_bytes("a.warc", "<html>Access denied</html>\n")


def test_every_sound_real_archive_reads(read, shared):
    pages = {}
    for path in (shared / "data/formats").glob("*/*arc*"):
        if path.name == "clipped.warc.gz":
            with pytest.raises(UserError, match="cut off"):
                read(path)
        elif not any(word in path.name for word in ("bad", "wrong", "-trunc.", "digest")):
            result = read(path)
            assert not {"broken_record", "broken_body"} & set(result["_drop"]), path
            pages[path.name] = [row.get("html") or row["text"] for row in result.rows if not row.get("_drop")]
    assert pages["warcfile.warc.gz"] == pages["warcfile.warc.lz4"]
    assert len(pages["warcfile.warc.gz"]) == 16
    assert len(pages["sample-0000.warc.gz"] + pages["sample-0001.warc.gz"]) == 37
    plain = pages["transfer_compression_none.warc.gz"]
    assert pages["transfer_compression_brotli.warc.gz"] == pages["transfer_compression_gzip.warc.gz"] == plain != []
    assert pages["example-iana.org-chunked.warc"][0].startswith(b"<!doctype html>")
    assert "Escopete" in pages["whirlwind.warc.wet.gz"][0]
