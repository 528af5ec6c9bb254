"""What the extractor knows by name: tags, attributes, words in class names, words in text, and entities.

All of it sits in one hash table that the kernels probe. The lists only say which words belong together; the model
learns what a group is worth. After a change here, fit the weights again, and delete `__pycache__`: Numba checks
only a kernel's own file, and other files' kernels hold these constants.
"""

from __future__ import annotations

from functools import cache
from html.entities import html5

import numpy as np
from numba.extending import register_jitable

# A function that kernels call. Unlike a jitted one, it compiles once whatever constants it is passed.
helper = register_jitable(_nrt=False, forceinline=True)

# The kinds of token that the kernels treat by name. Other known tags follow them, then slots that unknown tags share.
TEXT, MATH, SUMMARY, BREAK, LINK, PARAGRAPH, HEADING, ITEM, TERM, BULLETS, NUMBERS = range(11)
TABLE, ROW, CELL, PRE, SUPERSCRIPT, IMAGE, SCRIPT, META = range(11, 19)
UNKNOWN, KINDS = 128, 256

# How a tag behaves. RAW content is not markup; FOREIGN content is skipped like it, but only if the element is closed.
BLOCK, VOID, RAW, FOREIGN = 1 << 8, 1 << 9, 1 << 10, 1 << 11

_NAMED_TAGS = {
    MATH: "math m:math mml:math", SUMMARY: "title", BREAK: "br", LINK: "a", PARAGRAPH: "p",
    HEADING: "h1 h2 h3 h4 h5 h6", ITEM: "li", TERM: "dt dd", BULLETS: "ul menu dir", NUMBERS: "ol", TABLE: "table",
    ROW: "tr", CELL: "td th", PRE: "pre xmp listing", SUPERSCRIPT: "sup", IMAGE: "img", SCRIPT: "script", META: "meta",
}  # fmt: skip
_BEHAVIOURS = {
    BLOCK: """address article aside blockquote caption center dd details dialog dir div dl dt fieldset figcaption figure
        footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li listing main menu nav noscript ol p pre search section
        summary table tbody td tfoot th thead tr ul xmp""",
    # The last three say nothing about a page and are often repeated or misplaced, so they open no element.
    VOID: "area base br col embed frame hr img input link meta param source track wbr html head body",
    RAW: "script style",
    FOREIGN: "iframe math m:math mml:math noembed noframes svg textarea title",
    0: "a b button code em font i label small span strong sub sup time",
}

# Groups of words in class, id, role and itemprop. <x> is a tag, and .x a whole class name.
HINTS = {
    "never": """<select> <datalist> <template> <video> <audio> <canvas> <rt> <rp> .mjx_assistive_mathml .mw-editsection
        .headerlink .linenos .lineno .line-numbers-rows .linenodiv .react-syntax-highlighter-line-number""",
    "hidden": "",
    "unspoken": """.sr-only .visually-hidden .visuallyhidden .screen-reader-text .screen-reader-only .katex-html
        .mathjax_preview .material-icons .material-symbols-outlined <mjx-math> <mjx-assistive-mml>""",
    "formula": ".latex .tex .math .equation .math/tex .ql-img-inline-formula .ql-img-displayed-equation",
    "title": "title headline heading subtitle",
    "summary": "description desc summary intro lead abstract standfirst overview dek",
    "anchor": "",
    "code": "<pre> <code> code highlight",
    "h1": "<h1>",
    "h2": "<h2>",
    "h3": "<h3> <h4> <h5> <h6>",
    "p": "<p>",
    "li": "<li>",
    "table": "<table> <dl>",
    "quote": "<blockquote> quote blockquote",
    "strong": "<b> <strong> <th> <dt>",
    "em": "<em> <i> <small>",
    "main_tag": "<main> .main",
    "article_tag": "<article>",
    "nav_tag": "<nav> .navigation",
    "aside_tag": "<aside> .complementary",
    "header_tag": "<header> .banner",
    "footer_tag": "<footer> .contentinfo",
    "figure": "<figure> <figcaption> caption credit credits figure photo gallery image img video",
    "form": "<form> <label> <fieldset> form search login signin register field input",
    "button": "<button> button btn",
    "noscript": "<noscript>",
    "body": """.articlebody .entry-content .post-content .article-body .article-content .post-body .article__body
        .article__content .article-text .story-body .mw-parser-output prose markdown richtext rich rte wysiwyg""",
    "article": "article post entry story blog hentry news",
    "content": "content main body text page",
    "nav": "nav navbar navigation menu submenu megamenu dropdown toolbar topbar skip masthead",
    "crumbs": "breadcrumb breadcrumbs crumbs pagination pager paging prev previous next",
    "header": "header head hero top",
    "footer": "footer foot bottom colophon copyright legal disclaimer disclosure",
    "sidebar": "sidebar side aside rail secondary widget widgets",
    "comments": "comment comments commentlist respond disqus kommentar kommentare",
    "forum": "forum thread topic message reply replies answer question postbody discussion",
    "related": "related recommended recommendations recommend popular trending latest recent similar more outbrain",
    "teaser": "teaser card cards excerpt tile preview carousel slider swiper slide",
    "social": "share sharing social sharedaddy follow like likes print facebook twitter",
    "promo": "ad ads advert advertisement sponsor sponsored promo banner cta newsletter subscribe subscription signup",
    "popup": "<dialog> modal popup dialog overlay cookie cookies consent gdpr drawer tooltip alert notice",
    "byline": "<time> <address> meta byline date time timestamp published updated info",
    "author": "author bio profile avatar user username signature",
    "tags": "tag tags category categories taxonomy topics label badge",
    "toc": "toc contents tableofcontents",
    "faq": "<details> faq faqs accordion tab tabs tabpanel collapse",
    "product": "product products price spec specs feature features",
    "review": "review reviews rating testimonial testimonials",
    "shop": "cart filter filters facet sort checkout wishlist",
    "notes": "footnote footnotes references reference reflist citation sources",
    "concealed": "hidden hide mobile invisible",
}
HINT_BITS = {name: bit for bit, name in enumerate(HINTS)}
HINT_COUNT = len(HINTS)
NEVER, HIDDEN, UNSPOKEN, FORMULA, TITLE, DESCRIPTION, ANCHOR, CODE, H1 = (1 << bit for bit in range(9))
HAS_TARGET = 1 << HINT_COUNT  # a link to another page, as opposed to an ANCHOR within this one

# Words of page furniture in the larger Latin-script languages. Elsewhere the model relies on structure alone.
CUES = (
    """© cookie cookies privacy copyright rights reserved terms consent affiliate commission trademarks datenschutz
    impressum agb rechte vorbehalten confidentialité droits privacidad derechos diritti direitos prywatności""",
    """share facebook twitter pinterest linkedin instagram whatsapp tweet follow print teilen drucken folgen partager
    compartir condividi compartilhar udostępnij""",
    """subscribe newsletter newsletters inbox sign login log email mail javascript browser click abonnieren anmelden
    registrieren klicken abonnez connexion suscríbete iscriviti assine zaloguj""",
    """related read more next previous popular recent latest also recommended weiterlesen mehr lesen ähnliche auch lire
    aussi leer relacionados también leggi leia czytaj zobacz""",
    """comment comments reply replies kommentar kommentare antworten commentaire commentaires répondre comentario
    comentarios responder commenti comentários komentarze""",
    """posted published updated author tags tagged category categories photo image credit getty advertisement autor foto
    bild quelle anzeige veröffentlicht schlagwörter kategorie publié auteur publicité publicado publicidad reklama""",
)
CUE_COUNT = len(CUES)

STYLE, HIDES, ARIA_HIDDEN, HREF, CONTENT, NUMBER, NAMES, CLASS = range(1, 9)
_ATTRIBUTES = {
    CLASS: "class", NAMES: "id role itemprop type property name", STYLE: "style", HIDES: "hidden",
    ARIA_HIDDEN: "aria-hidden", HREF: "href", CONTENT: "content", NUMBER: "colspan start",
}  # fmt: skip

# A name's hash starts from the seed of its namespace.
TAG, TAG_HINT, ATTRIBUTE, WORD, CLASS_NAME, CUE, ENTITY, CODE_POINT = (seed << 56 for seed in range(1, 9))
_SLOTS = 1 << 14
_PRIME = 0x100000001B3


@helper
def mix(state: int, value: int) -> int:
    """A step of FNV-1a. The product is unsigned because Numba lets the compiler assume no signed overflow."""
    return np.int64(np.uint64(state ^ value) * np.uint64(_PRIME))  # type: ignore[return-value]


@helper
def look_up(table: np.ndarray, key: int) -> int:
    """The value under a hash, or 0."""
    slot = (key ^ key >> 32) & (_SLOTS - 1)
    while table[slot, 0] != key and table[slot, 0] != 0:
        slot = (slot + 1) & (_SLOTS - 1)
    return table[slot, 1]


def hashed(seed: int, name: bytes) -> int:
    """What a kernel gets by mixing the bytes into the seed."""
    for byte in name:
        seed = (seed ^ byte) * _PRIME % (1 << 64)
    return seed - (seed >> 63 << 64)


@cache
def lookup_table() -> np.ndarray:
    entries: dict[int, int] = {}

    def add(seed: int, names: str, value: int) -> None:
        for name in names.split():
            key = hashed(seed, name.encode())
            entries[key] = entries.get(key, 0) | value

    kinds = {name: kind for kind, names in _NAMED_TAGS.items() for name in names.split()}
    for behaviour, names in _BEHAVIOURS.items():
        for name in names.split():
            add(TAG, name, behaviour | kinds.setdefault(name, len(kinds)))
    for bit, names in enumerate(HINTS.values()):
        for name in names.split():
            add({"<": TAG_HINT, ".": CLASS_NAME}.get(name[0], WORD), name.strip("<>."), 1 << bit)
    for group, names in enumerate(CUES):
        add(CUE, names, group + 1)
    for role, names in _ATTRIBUTES.items():
        add(ATTRIBUTE, names, role)
    for name, text in html5.items():
        add(ENTITY, name, int.from_bytes(text.encode(), "little"))
    for code in range(128, 160):  # HTML reads &#150; as windows-1252
        entries[CODE_POINT + code] = int.from_bytes(bytes([code]).decode("cp1252", "replace").encode(), "little")

    table = np.zeros((_SLOTS, 2), np.int64)
    for key, value in entries.items():
        slot = (key ^ key >> 32) & (_SLOTS - 1)
        while table[slot, 0]:
            slot = (slot + 1) & (_SLOTS - 1)
        table[slot] = key, value
    return table
