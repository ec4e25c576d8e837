"""The sentences of a benchmark, and their references."""

from itertools import islice
from pathlib import Path
from typing import NamedTuple

from takt.errors import TaktError


class Corpus(NamedTuple):
    source: str
    target: str
    texts: list[str]
    references: list[str] | None

    def sample(self, count: int) -> list[str]:
        """Sentences from all over the corpus."""
        return self.texts[:: max(1, len(self.texts) // count)][:count]


def read(data: Path, reference: Path | None, *, source: str, target: str, limit: int) -> Corpus:
    """The first `limit` lines that are not blank. `data` is a file, or a folder with one file `*.SOURCE`."""
    if data.is_dir():
        found = _with_suffix(data, source)
        if len(found) != 1:
            raise TaktError(f"{data} must hold one file named *.{source}, and holds {len(found)}")
        data = found[0]
    texts = _lines(data)
    if not texts:
        raise TaktError(f"{data} holds no sentences")
    kept = list(islice((index for index, text in enumerate(texts) if text), limit))

    siblings = (path for path in _with_suffix(data.parent, target) if path.stem == data.stem and path != data)
    reference = reference or next(siblings, None)
    if reference is None:
        return Corpus(source, target, [texts[index] for index in kept], None)
    references = _lines(reference)
    if len(references) != len(texts):
        raise TaktError(f"{data} has {len(texts)} lines, but its reference {reference} has {len(references)}")
    return Corpus(source, target, [texts[index] for index in kept], [references[index] for index in kept])


def _with_suffix(folder: Path, language: str) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.suffix.lower() == f".{language}")


def _lines(path: Path) -> list[str]:
    try:
        text = path.read_text(encoding="utf-8-sig").rstrip()
    except OSError as error:
        raise TaktError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise TaktError(f"{path} is not UTF-8 text (byte {error.start})") from error
    # Not `splitlines`, which also cuts at characters that may stand inside a sentence.
    return [line.strip() for line in text.split("\n")] if text else []
