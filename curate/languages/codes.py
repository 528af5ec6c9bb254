"""One spelling for each language, whatever the model, the file or the user calls it.

It is the shortest ISO 639 code, with a script only where that is not the language's usual one: `en`, `eng`, `en-GB`
and `eng_Latn` are all `en`, `cmn_Hani` is `zh`, and `hin_Latn` is `hi-Latn`. Regions are left out, and so is the
difference between simplified and traditional Chinese, which only one of the models reports.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Annotated

from pydantic import AfterValidator

UNKNOWN = "und"
ENGLISH = "en"
_SAME = {"nb": "no", "fil": "tl"}
_EAST_ASIAN = {"Hani", "Hans", "Hant", "Jpan", "Hang", "Kore"}
_COUNTRIES = {"jp": "ja", "cn": "zh", "sp": "es", "gr": "el", "dk": "da", "cz": "cs", "ua": "uk", "vn": "vi"}


@lru_cache(maxsize=1 << 14)
def canonical(code: str) -> str | None:
    """None for what is not a language code."""
    import langcodes

    try:
        tag = langcodes.Language.get(code.strip()).prefer_macrolanguage()
    except ValueError:
        return None
    if not tag.is_valid():
        return None
    if tag.language is None:
        return UNKNOWN
    language = _SAME.get(tag.language, tag.language)
    usual = langcodes.Language.make(tag.language).maximize().script
    is_usual = tag.script in (None, usual) or {tag.script, usual} <= _EAST_ASIAN
    return language if is_usual else f"{language}-{tag.script}"


def spellings(code: str) -> set[str]:
    """The ways that a `language` column, ours or a data set's own, writes the language of a code like `deu_Latn`."""
    language = canonical(code) or code
    return {code, language} if "-" in language else {code, language, code.partition("_")[0]}


def _validate(code: str) -> str:
    if language := canonical(code):
        return language
    import pycld2

    meant = _COUNTRIES.get(code.lower()) or canonical(dict(pycld2.LANGUAGES).get(code.upper(), "?"))
    hint = f"Did you mean '{meant}'?" if meant else "Use an ISO 639 code such as en, deu or cmn_Hani."
    raise ValueError(f"'{code}' is not a language code. {hint}")


LanguageCode = Annotated[str, AfterValidator(_validate)]
