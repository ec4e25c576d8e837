"""Puts a text's translated sentences back between its whitespace, and says what may be wrong with them."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

import msgspec

from takt_frontend.services.sharing import Answer

MAX_NAMED = 50
UNSPELT = "\ufffd"


class Notice(msgspec.Struct):
    """Something that is wrong with a translation that was delivered all the same."""

    code: str
    detail: str


def join(
    text: str, spans: Sequence[tuple[int, int]], answers: Sequence[Answer], characters: str
) -> tuple[str, list[Notice]]:
    """`characters` are those that the model covers, as its config gives them."""
    foreign = _outside(characters)
    parts = []
    unknown: set[str] = set()
    cut, empty, unspelt = [], [], []
    position = 0
    for number, ((start, end), answer) in enumerate(zip(spans, answers, strict=True), 1):
        source = text[start:end]
        parts += [text[position:start], answer.text or source]
        position = end
        # Tokenizers normalise so too: `…` is three full stops to them.
        unknown.update(foreign.findall(unicodedata.normalize("NFKC", source)))
        if answer.cut:
            cut.append(str(number))
        if not answer.text:
            empty.append(str(number))
        if UNSPELT in answer.text:
            unspelt.append(str(number))
    joined = "".join(parts) + text[position:]
    if not (cut or empty or unknown or unspelt):
        return joined, []
    found = {
        "output_limit": (cut, "the translation hit the output limit and may be incomplete, in sentence"),
        "untranslated": (empty, "the model gave no translation, so the source is kept, in sentence"),
        "unknown_characters": (sorted(unknown), "these are outside the model's vocabulary and may be lost:"),
        "unspelt_character": (
            unspelt,
            "U+FFFD stands for a character that the model cannot write, in sentence",
        ),
    }
    warnings = [
        Notice(code, f"{what} {', '.join(where[:MAX_NAMED])}")
        for code, (where, what) in found.items()
        if where
    ]
    return joined, warnings


@lru_cache(maxsize=64)
def _outside(characters: str) -> re.Pattern[str]:
    covered = re.sub("[0-9a-f]+", lambda code: f"\\U{code[0]:0>8}", characters).replace(",", "")
    return re.compile(f"[^\\s{covered}]")
