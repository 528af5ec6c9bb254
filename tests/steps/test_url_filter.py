import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from curate.batch import Batch
from curate.errors import UserError
from curate.steps.url_filter import UrlFilter
from support import apply_step


def matches(step, *urls):
    """What the ledger would quote for each URL."""
    measured, reasons = apply_step(step, [""] * len(urls), url=list(urls))
    details = {rule.reason: rule.detail for rule in step.rules()}
    return [reason and measured[details[reason]][row].as_py() for row, reason in enumerate(reasons)]


def test_a_domain_blocks_its_subdomains_and_nothing_that_merely_resembles_it():
    step = UrlFilter(domains=["spam.com", "bad.blog.org", "*.xxx"])
    blocked = ["http://spam.com", "HTTPS://me:pw@A.b.SPAM.com.:8080/x", "spam.com/x", "<http://spam.com?a>"]
    assert matches(step, *blocked, "http://bad.blog.org/", "//a.xxx") == [*["spam.com"] * 4, "bad.blog.org", "xxx"]
    others = ["http://notspam.com", "http://spam.com.au", "http://ok.org/spam.com", "http://spam.com@ok.org"]
    assert matches(step, *others, "http://good.blog.org", "ok.org/?to=http://spam.com") == [None] * 6


def test_a_www_entry_blocks_the_bare_site_but_not_its_other_subdomains():
    assert matches(UrlFilter(domains=["www.a.org"]), "http://a.org", "http://user.a.org") == ["a.org", None]


def test_a_domain_matches_in_unicode_or_punycode():
    for entry in "Bücher.de", "xn--bcher-kva.de":
        assert all(matches(UrlFilter(domains=[entry]), "http://www.bücher.de/ü", "http://xn--bcher-kva.de"))


@pytest.mark.parametrize(
    "content",
    [
        b"spam.com\njunk.net",
        b"\xef\xbb\xbfSPAM.COM \r\n\r\n\tJunk.Net\r\n",
        b"spam.com\rjunk.net\r",
        b"# not ok.org\n127.0.0.1 localhost\n0.0.0.0 spam.com # nor ok.org\n::1\tjunk.net\n",
        b"[Adblock Plus 2.0]\n! ok.org\n||spam.com^\n||junk.net^$third-party\n@@||ok.org^\nok.org##.banner\n",
        b'My org list for the org...\n\ndomain,kind\n"spam.com",ads\njunk.net;ads\n',
        b"https://spam.com/\n*.junk.net\nhttps://ok.org/one-page\n",
        b"# caf\xe9\nspam.com\n.junk.net\n",
    ],
)
@pytest.mark.parametrize("name", ["domains", "list.txt.gz"])
def test_lists_read_alike_in_the_forms_that_people_have(tmp_path, content, name):
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith("gz") else content)
    found = matches(UrlFilter(domains=tmp_path / name), "http://spam.com/a", "http://junk.net", "http://ok.org")
    assert found == ["spam.com", "junk.net", None]


def test_no_entry_of_a_long_list_is_lost_between_blocks(tmp_path):
    domains = [f"site-number-{number}.example.com" for number in range(200_000)]
    (tmp_path / "domains.txt").write_text("\n".join(domains))
    step = UrlFilter(domains=[str(tmp_path / "domains.txt"), "inline.org"])
    assert all(apply_step(step, [""] * 200_001, url=[*domains, "inline.org"])[1])


HOSTS = st.lists(st.sampled_from(["a", "b", "ab", "c-d"]), min_size=2, max_size=4).map(".".join)


@given(st.lists(HOSTS, min_size=1), st.lists(HOSTS, min_size=1))
def test_a_host_is_blocked_exactly_when_it_or_a_parent_is_listed(domains, hosts):
    found = matches(UrlFilter(domains=domains), *(f"http://{host}/a.b" for host in hosts))
    assert list(map(bool, found)) == [any(f".{host}".endswith(f".{each}") for each in domains) for host in hosts]


@given(st.text(max_size=30) | st.text(":/@.#?aé[]", max_size=12))
def test_a_malformed_url_passes(url):
    assert matches(UrlFilter(domains=["spam.com"], urls=["spam.com/x"], hard_words=["casino"]), url) == [None]


def test_a_listed_url_blocks_that_page_alone():
    step = UrlFilter(urls=["http://www.a.org/x,y?id=1", "b.org/"])
    urls = "https://A.org/x,y?id=1#top", "http://b.org", "http://a.org/x,y?id=2", "http://a.org/x", "http://b.org/c"
    assert matches(step, *urls) == ["a.org/x,y?id=1", "b.org", None, None, None]


def test_words_match_whole_and_substrings_through_punctuation(tmp_path):
    (tmp_path / "soft.txt").write_text("\ufeffFree\r\n# comment\r\nwin\r\n", "utf-8")
    many = [f"filler{number}x" for number in range(3000)]
    step = UrlFilter(hard_words=["casino"], soft_words=tmp_path / "soft.txt", substrings=[*many, "quick-cash"])
    urls = "a.org/CASINO-1", "a.org/casinos", "free.org/win", "free.org/free/comment", "quick.ca/sh"
    assert matches(step, *urls) == ["casino", None, "free, win", None, "quickcash"]


def test_documents_without_a_url_pass_and_are_counted():
    step = UrlFilter(domains=["spam.com"])
    for batch in Batch.of(["a", "b"]), Batch.of(["a", "b", "c"], url=[None, "", "http://ok.org"]):
        assert step.measure(batch)["_domains"].null_count == len(batch)
        assert batch.counts == {"without_url": 2}


def test_running_without_a_domain_list_is_announced():
    assert "no domain block list" in UrlFilter(hard_words=["casino"]).check([])[0]
    assert UrlFilter(domains=["spam.com"]).check([]) == []


@pytest.mark.parametrize("domains", ["blocklist", ["blocklist.txt"], ["./lists/adult"]])
def test_a_mistyped_file_is_never_taken_for_a_domain(domains):
    with pytest.raises(ValueError, match="does not exist"):
        UrlFilter(domains=domains)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("list.txt", b"# nothing\n", "found no entries"),
        ("list.txt", "spam.com".encode("utf-16"), "save it as UTF-8"),
        ("list.gz", gzip.compress(b"spam.com\n" * 999)[:-12], "cannot be read"),
    ],
)
def test_a_list_that_would_block_too_little_is_refused(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=message):
        UrlFilter(domains=tmp_path / name).warm()
