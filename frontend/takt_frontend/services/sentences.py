"""Splits text into sentences, and keeps all that lies between them."""

import re
from collections.abc import Iterator

import sentencex

WINDOW = 4000
"""Characters segmented at once: the segmenter's time grows with the square of a paragraph's length."""

# Models turn line ends and tabs into spaces, so these always end a sentence.
_LINE = re.compile(r"[^\t\n\v\f\r\x1c-\x1e\x85\u2028\u2029]+")
# With no stop before its end, a line is one sentence.
_PLAIN = re.compile(r"[\w ,'’()%-]*+[.!?]?")
_LETTER = re.compile(r"[^\W\d_]")


def has_words(text: str) -> bool:
    return _LETTER.search(text) is not None


def spans(text: str, language: str) -> Iterator[tuple[int, int]]:
    """Where each sentence starts and ends, without the whitespace around it."""
    for line in _LINE.finditer(text):
        start = line.start()
        for end in _ends(text, start, line.end(), language):
            sentence = text[start:end]
            # Editors put a byte order mark before a file's first sentence.
            first = end - len(sentence.lstrip("\ufeff").lstrip())
            last = start + len(sentence.rstrip())
            yield first, max(first, last)
            start = end


def _ends(text: str, start: int, stop: int, language: str) -> Iterator[int]:
    while start + WINDOW < stop:
        # The window's edge may cut its last sentence short, so that one is left to the next window.
        ends = _boundaries(text[start : start + WINDOW], language)
        yield from (start + end for end in ends)
        start += ends[-1] if ends else WINDOW * 9 // 10
    yield from (start + end for end in _boundaries(text[start:stop], language))
    yield stop


def _boundaries(text: str, language: str) -> list[int]:
    if _PLAIN.fullmatch(text):
        return []
    return [found["end_index"] for found in sentencex.get_sentence_boundaries(language, text)[:-1]]
