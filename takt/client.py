"""A typed client for the REST API."""

import ipaddress
import json
from collections.abc import Sequence
from typing import Literal, Self, TypeVar

import httpx
import msgspec

from takt.errors import STATUS, DeadlineExceeded, InvalidRequest, TaktError, Unauthorized, Unavailable

DEFAULT_URL = "http://127.0.0.1:8080"

_DEFAULT_TIMEOUT_MS = 10_000
_MARGIN_S = 10
"""Time allowed beyond a request's deadline, so that the server's own account of a delay arrives first."""

_Reply = TypeVar("_Reply")


class Notice(msgspec.Struct, frozen=True):
    code: str
    detail: str


class Translation(msgspec.Struct, frozen=True):
    text: str
    target: str
    source: str | None = None
    model: str | None = None
    version: int | None = None
    warnings: tuple[Notice, ...] = ()


class Detection(msgspec.Struct, frozen=True):
    language: str | None
    confidence: float


class Language(msgspec.Struct, frozen=True):
    code: str
    name: str


class Pair(msgspec.Struct, frozen=True):
    source: str
    target: str
    model: str


class Languages(msgspec.Struct, frozen=True):
    languages: list[Language]
    pairs: list[Pair]


class _Translations(msgspec.Struct):
    translations: list[Translation]


class _Detections(msgspec.Struct):
    detections: list[Detection]


class Client:
    """Keeps its connections open, and may be shared between threads. It never retries by itself."""

    def __init__(self, url: str = DEFAULT_URL, key: str | None = None) -> None:
        key = (key or "").strip()
        if not (key.isascii() and key.isprintable()):
            raise Unauthorized("the key holds characters that no key has")
        headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {key}"} if key else {})
        try:
            base = httpx.URL(url)
        except httpx.InvalidURL as error:
            raise InvalidRequest(f"{url!r} is not a URL: {error}") from error
        if base.scheme not in ("http", "https") or not base.host:
            raise InvalidRequest(f"{url!r} is not a URL such as {DEFAULT_URL}")
        # A proxy named by the environment could not reach this machine, and would see the key.
        self._http = httpx.Client(base_url=base, headers=headers, trust_env=not is_loopback(url))

    def translate(
        self,
        text: str | Sequence[str],
        *,
        target: str,
        source: str | None = None,
        priority: Literal["interactive", "bulk"] | None = None,
        timeout_ms: int | None = None,
        cache: bool | None = None,
    ) -> list[Translation]:
        """One translation for each text, in order. Options left out take the server's defaults."""
        options = {"source": source, "priority": priority, "timeout_ms": timeout_ms, "cache": cache}
        body = {"text": _texts(text), "target": target} | {k: v for k, v in options.items() if v is not None}
        return self._call("/v1/translate", body, _Translations, timeout_ms).translations

    def detect(self, text: str | Sequence[str]) -> list[Detection]:
        return self._call("/v1/detect", {"text": _texts(text)}, _Detections).detections

    def languages(self) -> Languages:
        return self._call("/v1/languages", None, Languages)

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _call(self, path: str, body: object, shape: type[_Reply], timeout_ms: int | None = None) -> _Reply:
        wait_s = max(0, timeout_ms or _DEFAULT_TIMEOUT_MS) / 1000 + _MARGIN_S
        url = self._http.base_url
        try:
            content = None if body is None else json.dumps(body, ensure_ascii=False).encode()
            response = self._http.request(
                "GET" if body is None else "POST",
                path,
                content=content,
                timeout=httpx.Timeout(wait_s, connect=_MARGIN_S),
            )
        except UnicodeEncodeError as error:
            raise InvalidRequest("the request holds a lone surrogate, which is not valid Unicode") from error
        except httpx.ReadTimeout as error:
            raise DeadlineExceeded(f"Takt at {url} gave no answer in {wait_s:g} s") from error
        except httpx.RequestError as error:
            raise Unavailable(f"cannot reach Takt at {url}: {error}", code="unreachable") from error
        if not response.is_success:
            raise _refusal(response)
        try:
            return msgspec.json.decode(response.content, type=shape)
        except msgspec.DecodeError as error:
            raise TaktError(f"{url} does not answer as Takt does: {error}") from error


def is_loopback(url: str) -> bool:
    try:
        # Without a scheme too, so that `Client` gets to say what is wrong with such a URL.
        host = httpx.URL(url if "//" in url else f"//{url}").host
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except (httpx.InvalidURL, ValueError):
        return False


def _texts(text: str | Sequence[str]) -> str | list[str]:
    return text if isinstance(text, str) else list(text)


def _refusal(response: httpx.Response) -> TaktError:
    status = response.status_code
    kind = {status: kind for kind, status in STATUS.items()}.get(status, TaktError)
    retry_after = response.headers.get("Retry-After", "")
    retry_after_s = float(retry_after) if retry_after.isdecimal() else None
    try:
        problem = msgspec.json.decode(response.content, type=Notice)
    except msgspec.DecodeError:
        # A proxy, or some other server, has answered.
        return kind(f"{response.url} answered {status} {response.reason_phrase}", retry_after_s=retry_after_s)
    return kind(problem.detail, code=problem.code, retry_after_s=retry_after_s)
