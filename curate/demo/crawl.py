"""A synthetic crawl with the troubles of a real one: boilerplate, other languages, spam, copies and addresses."""

from __future__ import annotations

import gzip
import random
import uuid
from collections.abc import Iterator

from curate.demo import prose

BLOCKED_HOST = "win-big-casino.example"
_KINDS = {"article": 66, "foreign": 10, "spam": 5, "stub": 4, "blocked": 3, "copy": 4, "near copy": 8}
_LAYOUTS = [
    "<header><nav>{menu}</nav></header><main><article>{body}</article></main><aside>{teasers}</aside>"
    "<footer>{legal}</footer>",
    '<div id="top" class="navbar">{menu}</div><div class="sidebar">{teasers}</div>'
    '<div class="post-content">{body}</div><div class="footer">{legal}</div>',
    '<div class="cookie-banner">This site uses cookies. <a href="/accept">Accept all</a></div>'
    '<div class="menu">{menu}</div><div id="content">{body}</div><div class="related">{teasers}</div>'
    "<footer>{legal}</footer>",
]


def _links(labels: list[str]) -> str:
    return "<ul>" + "".join(f'<li><a href="/{index}">{label}</a></li>' for index, label in enumerate(labels)) + "</ul>"


def _html(rng: random.Random, host: str, topic: str, title: str, paragraphs: list[str]) -> str:
    page = rng.choice(_LAYOUTS).format(
        menu=_links(["Home", "About", *map(str.title, rng.sample(list(prose.TOPICS), 3)), "Sign in"]),
        body=f"<h1>{title}</h1>" + "".join(f"<p>{paragraph}</p>" for paragraph in paragraphs),
        teasers=_links([prose.fill("How to {do} your {thing}", topic, rng) for _ in range(5)]),
        legal=f"© {host}. All rights reserved. " + _links(["Privacy policy", "Terms of use"]),
    )
    return (
        f"<!doctype html><html><head><title>{title}</title><script>track();</script></head><body>{page}</body></html>"
    )


def pages(count: int, seed: int = 0) -> Iterator[tuple[str, str]]:
    """URLs and their HTML."""
    rng = random.Random(seed)
    articles: list[tuple[str, list[str]]] = []
    for number in range(count):
        kind = rng.choices(list(_KINDS), list(_KINDS.values()))[0] if articles else "article"
        topic = rng.choice(list(prose.TOPICS))
        host = BLOCKED_HOST if kind == "blocked" else prose.fill(topic + "-{place}.example", topic, rng).lower()
        title = prose.fill("The {quality} {thing} of {place}", topic, rng)
        language = rng.choice(prose.LANGUAGES) if kind == "foreign" else "en"
        paragraphs = prose.paragraphs(rng, topic, rng.randint(4, 10), language)
        if kind == "article":
            if rng.random() < 0.1:
                paragraphs[-1] += prose.fill(" Write to {name}@" + host + " with your questions.", topic, rng)
            articles.append((title, paragraphs))
        elif kind == "spam":
            offer = prose.fill("Buy the best cheap {thing} now and save with our {quality} deals! ", topic, rng)
            paragraphs = [paragraphs[0], *[offer * 3] * 8]
        elif kind == "stub":
            paragraphs = [prose.fill("The page about the {thing} of {place} is not written yet.", topic, rng)]
        elif kind.endswith("copy"):
            title, paragraphs = rng.choice(articles)
            if kind == "near copy":
                paragraphs = [*paragraphs, prose.fill("This was first told by {name} of {place}.", topic, rng)]
        yield f"https://{host}/{topic}/{number}", _html(rng, host, topic, title, paragraphs)


def warc(count: int, seed: int = 0) -> bytes:
    """The pages as a .warc.gz, each record compressed apart as a crawler does."""
    records = []
    for url, html in pages(count, seed):
        response = f"HTTP/1.1 200 OK\r\nContent-Type: text/html; charset=utf-8\r\n\r\n{html}".encode()
        header = (
            f"WARC/1.1\r\nWARC-Type: response\r\nWARC-Record-ID: <{uuid.uuid5(uuid.NAMESPACE_URL, url).urn}>\r\n"
            f"WARC-Date: 2025-01-01T00:00:00Z\r\nWARC-Target-URI: {url}\r\n"
            f"Content-Type: application/http; msgtype=response\r\nContent-Length: {len(response)}\r\n\r\n"
        )
        records.append(gzip.compress(header.encode() + response + b"\r\n\r\n", 1, mtime=0))
    return b"".join(records)
