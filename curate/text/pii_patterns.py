"""Judges one candidate place in a document: the span to mask, or None for a look-alike such as a version number."""

from __future__ import annotations

import re
from functools import lru_cache
from ipaddress import ip_address

Span = tuple[int, int] | None

# Latin, Greek and Cyrillic letters count, since addresses hold them. Scripts written without spaces do not.
_LETTER = rb"[A-Za-z]|\xc3[\x80-\x96\x98-\xb6\xb8-\xbf]|[\xc4-\xd3][\x80-\xbf]"
_LABEL = rb"(?:%s|[0-9-]){1,63}+" % _LETTER
_DOMAIN = re.compile(rb"(?:@|%%40)((?:%s\.){1,8})((?:%s){2,24}+)" % (_LABEL, _LETTER))
_MAILBOX_BACKWARDS = re.compile(rb"(?:[\w%+-]|[\x80-\xbf][\xc3-\xd3]|[.'](?=\w|[\x80-\xbf][\xc3-\xd3]))+")
_NOT_MAILBOX = re.compile(rb"(?:.*%(?:20|2[CcFf]|3[AaDd])|[rbf]?'|[_%+-]+)?")
_COMMON_ENDINGS = frozenset(b"com org net edu gov mil int info biz".split())
_CODE_ENDINGS = frozenset(
    b"png jpg jpeg gif svg webp avif ico js mjs ts tsx jsx css json html txt yaml yml toml zip tar tgz service socket "
    b"timer mount target weight weights bias data grad values value shape real imag conj transpose matrix".split()
)
_CODE_OWNERS = re.compile(rb"(?:self|this|cls|np|numpy|jnp|torch|tf|v?\d+(?:x|\.\d[\w-]*))\.")
_URL_USER = re.compile(rb"://[^\s/:@]{0,64}:([^\s/@{}<>$*\"']{1,128})\Z")
_SAMPLE_PASSWORD = re.compile(rb"(?i)%s|%\(.*|\[.*|(?:my|your)?_?(?:pass(?:wo?r?d)?|pwd?|secret|token)|x+")


def _before(document: memoryview, place: int, length: int) -> bytes:
    return document[max(place - length, 0) : place].tobytes()


def find_url_password(document: memoryview, at: int) -> Span:
    match = _URL_USER.search(_before(document, at, 200)) if document[at] == ord("@") else None
    return (at - len(match[1]), at) if match and not _SAMPLE_PASSWORD.fullmatch(match[1]) else None


def find_email(document: memoryview, at: int) -> Span:
    if not (domain := _DOMAIN.match(document, at)):
        return None
    before = _before(document, at, 128)
    if not (backwards := _MAILBOX_BACKWARDS.match(before[::-1])):
        return None
    mailbox = before[-backwards.end() :]
    lead = before[: -len(mailbox)]
    if lead.endswith(b"\\") and mailbox[0] in b"nrt":  # the n of "\n" in a string
        mailbox = mailbox[1:]
    mailbox = _NOT_MAILBOX.sub(b"", mailbox, 1)
    ending, after = domain[2].lower(), document[domain.end() : domain.end() + 2].tobytes()
    if not mailbox or mailbox == b"git" or after in (b":/", b":~"):
        return None
    if lead.endswith(b":") and (user := _URL_USER.search(before)) and _SAMPLE_PASSWORD.fullmatch(user[1]):
        return None
    if ending not in _COMMON_ENDINGS:
        called = after[:1] in (b"(", b"[", b"_") and len(ending) > 2
        short_names = len(domain[1]) <= 2 and (len(mailbox) <= 2 or len(ending) > 2)
        if called or short_names or ending in _CODE_ENDINGS or domain[2] == b"mT" or _CODE_OWNERS.match(domain[1]):
            return None
    return at - len(mailbox), domain.end()


_IPV4 = re.compile(rb"(?<![\dA-Za-z_])(?<!\d\.)(?:\d{1,3}\.){3}\d{1,3}(?![\dA-Za-z_]|\.\d)")
_IPV6 = re.compile(rb"(?<![\dA-Za-z_])2[\dA-Fa-f]{3}(?::[\dA-Fa-f]{0,4}){1,6}:(?:[\dA-Fa-f]{1,4}|(?<=::))(?!\w)")
_NUMBERED = re.compile(
    rb"(?:(?<![a-z])(?:v|ver|versions?|rev|revision|release|build|firmware|kernel|driver|patch|(?:sub)?sections?|sec"
    rb"|chapter|clause|paragraph|article|rule|annex|appendix|table|figure|fig|ec|oid)|[a-z]version|\xc2\xa7)"
    rb"(?: is| number| no)?[\s_.:=\"'(#>]{0,8}\Z|[=<>~]=\Z"
)
_PRODUCT = re.compile(rb"(?:^|[\s(\"])[A-Z][A-Za-z]{2,}/\Z")  # Chrome/120.0.0.0
_NETWORK_WORD = re.compile(
    rb"(?<![a-z])(?:ips?|ipv4|inet|dns|addr|address(?:es)?|(?:name)?servers?|host(?:name)?s?|ping|ssh|proxy|gateway"
    rb"|resolver|connect(?:s|ed|ion|ing)?|traceroute|login)(?![a-z])[^\n]{0,24}\Z|://\Z"
)
_NETWORK_SUFFIX = re.compile(rb":\d{2,5}\b|/(?:8|[12]\d|3[0-2])\b| port\b| - - \[")
_RESOLVERS = (b"8.8.8.8", b"8.8.4.4", b"9.9.9.9")


@lru_cache(maxsize=1 << 16)
def _is_public(spelling: bytes) -> bool:
    try:
        address = ip_address(spelling.decode())
    except ValueError:
        return False
    return address.is_global and not address.is_multicast


def find_ipv4(document: memoryview, second_dot: int) -> Span:
    match = _IPV4.search(document, max(second_dot - 7, 0), second_dot + 10)
    if not match or not _is_public(match[0]):
        return None
    before = _before(document, match.start(), 48)
    if _NUMBERED.search(before[-28:].lower()) or (before.endswith(b"/") and _PRODUCT.search(before)):
        return None
    first, second, third, fourth = map(int, match[0].split(b"."))
    # One public address in 400 has numbers as small as a version's or a section's. There the context decides.
    small = (first <= 30 and second <= 20 and min(third, fourth) <= 30) or second == third == 0
    if small and match[0] not in _RESOLVERS:
        return (
            match.span()
            if _NETWORK_WORD.search(before.lower()) or _NETWORK_SUFFIX.match(document, match.end())
            else None
        )
    return match.span()


def find_ipv6(document: memoryview, start: int) -> Span:
    match = _IPV6.match(document, start)
    # "2000::10" is a slice; an address names a network in its first two groups.
    return match.span() if match and match[0][5:6] != b":" and _is_public(match[0]) else None


_KEY_SHAPES = {
    (b"AKIA", b"ASIA"): rb"[A-Z0-9]{16}\b",  # AWS
    (b"ghp_", b"gho_", b"ghu_", b"ghs_", b"ghr_", b"github_pat_"): rb"\w{30,255}",
    (b"glpat-", b"GOCSPX-", b"pypi-AgE"): rb"[\w-]{20,512}",
    (b"sk-",): rb"(?:(?:proj|ant|svcacct|admin|or)-[\w-]{20,512}|[A-Za-z0-9]{20,512})",  # OpenAI, Anthropic and others
    (b"sk_live_", b"sk_test_", b"rk_live_", b"rk_test_", b"whsec_"): rb"[A-Za-z0-9]{16,255}",  # Stripe
    (b"xoxa-", b"xoxb-", b"xoxp-", b"xoxr-", b"xoxs-", b"xapp-"): rb"\d[\w-]{10,255}",  # Slack
    (b"AIza",): rb"[\w-]{35}",  # Google
    (b"hf_", b"npm_", b"gsk_", b"shpat_", b"dop_v1_"): rb"[A-Za-z0-9]{30,255}\b",
    (b"eyJ",): rb"[\w-]{8,2048}+\.eyJ[\w-]{8,16384}+\.[\w-]{8,2048}",  # JSON Web Token
}
_BREAK = rb"(?:\s|\\[nr]|[\"',+#*>])"  # keys also stand in strings, comments and quoted mail
_PRIVATE_KEY = (
    rb"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:%(break)s{0,64}[A-Z][\w-]{2,20}: [^\n\\]{0,100}){0,4}"
    rb"(?:%(break)s{0,64}+[A-Za-z0-9+/=]{16,}+){1,1000}+"
    rb"(?:(?:%(break)s{0,64}+[A-Za-z0-9+/=]{1,15}+){0,2}%(break)s{0,64}+-----END [A-Z0-9 ]{0,40}-----)?"
) % {b"break": _BREAK}
_KEY = re.compile(
    b"|".join([_PRIVATE_KEY, *(b"(?:%s)%s" % (b"|".join(each), rest) for each, rest in _KEY_SHAPES.items())])
)
# These have no prefix of their own, so their name gives them away.
_NAMED_KEY = re.compile(rb"(?i)(?:aws_?)?secret_?access_?key[\s\"':=>]{1,16}([a-z0-9/+]{40})(?![a-z0-9/+])")
KEY_PREFIXES = (b"--", b"aw", b"AW", b"se", b"Se", b"SE", *(prefix for each in _KEY_SHAPES for prefix in each))


def find_key(document: memoryview, start: int) -> Span:
    if match := _KEY.match(document, start):
        return match.span()
    match = _NAMED_KEY.match(document, start)
    return match.span(1) if match else None
