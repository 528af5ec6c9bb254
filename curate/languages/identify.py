"""Which language a text is in, by CLD2 or a fastText model.

A model first reads a few short windows spread over the text, and reads more only if they leave any doubt. The price
is that a stretch in another language can fall between the windows, and so not lower the score.
"""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from curate import storage
from curate.config import Address
from curate.errors import UserError
from curate.languages.codes import UNKNOWN, canonical

LID_176_URL = "https://dl.fbaipublicfiles.com/fasttext/supervised-models/lid.176.bin"
LID_176_SHA256 = "7e69ec5451bc261cc7844e49e4792a85d7f09c06789ec800fc4a44aec362764e"
GLOTLID: dict[str, Any] = {
    "repo_id": "cis-lmu/glotlid",
    "filename": "model_v3.bin",
    "revision": "85cd6716494360367b75f642b5bc78667605d0b4",
}
_CLOSER_LOOK = (64, 1024)  # windows, and bytes in each: the whole of all but the longest texts


def _windows(text: memoryview, count: int, size: int) -> str:
    if len(text) <= count * size:
        return str(text, "utf-8")
    stride = len(text) // count
    starts = range((stride - size) // 2, stride * count, stride)
    return b" ".join([text[start : start + size] for start in starts]).decode(errors="ignore")


class Identifier:
    languages: dict[str, str]  # the model's labels, and their canonical codes
    first_look: tuple[int, int]
    sure: float

    def predict(self, text: str) -> tuple[str, float]:
        raise NotImplementedError

    def identify(self, texts: Iterable[memoryview]) -> tuple[list[str], list[float]]:
        """Each text's language and its score from 0 to 1."""
        languages, scores = [], []
        count, size = self.first_look
        for text in texts:
            label, score = self.predict(_windows(text, count, size))
            if score < self.sure and len(text) > count * size:
                label, score = self.predict(_windows(text, *_CLOSER_LOOK))
            language = self.languages.get(label, UNKNOWN)
            languages.append(language)
            scores.append(0.0 if language == UNKNOWN else min(score, 1.0))
        return languages, scores


class Cld2(Identifier):
    """The score is the share of the text that is in the language, halved if CLD2 calls its answer unreliable."""

    first_look = (4, 96)
    sure = 0.95

    def __init__(self) -> None:
        import pycld2

        self._library = pycld2
        codes = dict(pycld2.LANGUAGES)
        self.languages = {codes[name]: canonical(codes[name]) or UNKNOWN for name in pycld2.DETECTED_LANGUAGES}

    def predict(self, text: str) -> tuple[str, float]:
        guess = len(text) < 120  # a short text has little evidence to give; a long one without any is gibberish
        try:
            reliable, _, found = self._library.detect(text, isPlainText=True, bestEffort=guess)
        except self._library.error:
            # It refuses control characters and noncharacters.
            planes = "".join(chr(plane << 16 | low) for plane in range(17) for low in (0xFFFE, 0xFFFF))
            text = re.sub(f"[\0-\x1f\x7f-\x9f\ufdd0-\ufdef{planes}]", " ", text)
            reliable, _, found = self._library.detect(text, isPlainText=True, bestEffort=guess)
        language = self.languages.get(found[0][1])
        percent = sum(each[2] for each in found if self.languages.get(each[1]) == language)  # Chinese has two labels
        return found[0][1], percent / (100 if reliable else 200)


class FastText(Identifier):
    """The score is the model's probability."""

    first_look = (4, 256)
    sure = 0.85

    def __init__(self, path: str) -> None:
        from curate.classifiers.fasttext_model import load_whole

        self._model = load_whole(path, f"language.model: {path}")
        names = {label: label.removeprefix("__label__") for label in self._model.get_labels()}
        # lid.176 has Wikipedia's codes, where `als` is Alemannic and not Albanian.
        self.languages = {label: "gsw" if name == "als" else canonical(name) or name for label, name in names.items()}

    def predict(self, text: str) -> tuple[str, float]:
        found = self._model.f.predict(text.replace("\n", " ") + "\n", 1, 0.0, "strict") if text.strip() else []
        return (found[0][1], found[0][0]) if found else ("", 0.0)


def load(model: str) -> Identifier:
    """`cld2`, `lid.176`, `glotlid`, or the address of a fastText file."""
    if isinstance(model, Address):
        return FastText(model)
    if model == "cld2":
        return Cld2()
    from huggingface_hub import hf_hub_download

    try:
        path = hf_hub_download(**GLOTLID) if model == "glotlid" else download(LID_176_URL, LID_176_SHA256)
    except Exception as error:  # the Hub's client raises its own errors and those of its HTTP library
        cause = str(error).partition("\n")[0]
        raise UserError(f"language.model: cannot download {model} ({cause}). Give the path of a copy.") from None
    return FastText(path)


def download(url: str, sha256: str) -> str:
    """The path of a cached copy. Nothing enters the cache without the right checksum."""
    from urllib.request import urlopen

    path = Path(storage.user_cache(), f"{sha256[:12]}-{os.path.basename(url)}")
    if not path.exists():
        digest = hashlib.sha256()
        with urlopen(url, timeout=60) as response, storage.writer(str(path)) as file:
            while block := response.read(1 << 20):
                digest.update(block)
                file.write(block)
            if digest.hexdigest() != sha256:
                raise OSError(f"{url} has the wrong checksum")
    return str(path)
