"""The text of a plan, and of the files that it names."""

from pathlib import Path

from takt.errors import TaktError


def text(path: Path, what: str, most_bytes: int) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(most_bytes + 1)
        if len(data) > most_bytes:
            raise TaktError(f"{what} {path} is larger than {most_bytes // 1_000_000} MB")
        return data.decode("utf-8-sig")
    except OSError as error:
        raise TaktError(f"cannot read {what} {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise TaktError(f"{what} {path} is not UTF-8 text (byte {error.start})") from error
