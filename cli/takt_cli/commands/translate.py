"""`takt translate`."""

import os
import re
import sys
from pathlib import Path

import click

from takt.errors import InvalidRequest, TaktError
from takt.settings import Settings
from takt_cli.client_key import key_for
from takt_cli.options import settings_options

_FILE_NAME = re.compile(
    r"(~|\.{0,2})/\S+|\S+\.[A-Za-z]\w{0,7}|[^\n]*\w\.(?i:txt|md|html?|xml|csv|tsv|srt|pdf)"
)


@click.command()
@click.argument("text", metavar="[TEXT or FILE]", default="-")
@click.option("--to", "target", envvar="TAKT_TO", required=True, help="Target language, such as de.")
@click.option("--from", "source", envvar="TAKT_FROM", help="Source language, if it is not to be detected.")
@click.option("--url", envvar="TAKT_URL", help="The server, if not on this machine at --port.")
@click.option("--key", envvar="TAKT_KEY", help="API key. For a loopback URL, the home's admin.key will do.")
@settings_options("home", "port")
def translate(
    settings: Settings, text: str, target: str, source: str | None, url: str | None, key: str | None
) -> None:
    """Translate a text, a UTF-8 file or standard input to standard output."""
    from tqdm import tqdm

    from takt.client import Client
    from takt_cli import pieces

    content = _read(text)
    url = url or f"http://127.0.0.1:{settings.port}"
    key = key_for([url], key, settings.home)
    # On a terminal the translation is its own progress.
    quiet = len(content) <= pieces.PIECE_CHARACTERS or sys.stdout.isatty()
    with (
        Client(url, key) as client,
        tqdm(total=len(content), unit="char", unit_scale=True, disable=quiet) as progress,
    ):
        for length, translation in pieces.translate(client, content, source, target):
            # As bytes, so that line ends and encoding do not depend on the locale.
            click.echo(translation.text.encode(), nl=False)
            for warning in translation.warnings:
                progress.write(f"Warning: {warning.detail} ({warning.code})", file=sys.stderr)
            progress.update(length)
    if content and not content.endswith("\n") and (content == text or sys.stdout.isatty()):
        click.echo()


def _read(argument: str) -> str:
    if argument == "-":
        name, data = "standard input", sys.stdin.buffer.read()
    elif _is_file(argument):
        try:
            name, data = argument, Path(argument).read_bytes()
        except OSError as error:
            raise TaktError(f"cannot read {argument}: {error.strerror}") from error
    elif _FILE_NAME.fullmatch(argument):
        raise InvalidRequest(f"there is no file {argument}; if that is the text, pipe it to standard input")
    else:
        name, data = "the text", os.fsencode(argument)
    try:
        content = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InvalidRequest(f"{name} is not UTF-8 (line {line}); convert it, as iconv does") from error
    if "\0" in content:
        raise InvalidRequest(f"{name} is not UTF-8 text: it holds NUL bytes, as UTF-16 and binary files do")
    return content


def _is_file(argument: str) -> bool:
    # Unlike `Path.exists`, this bears a text too long to be a name. A bare word is no folder.
    return os.path.exists(argument) and ("/" in argument or not Path(argument).is_dir())  # noqa: PTH110
