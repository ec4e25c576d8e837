"""Turns errors into RFC 9457 problems. Only errors that Takt knows show their detail."""

import logging
import math
import traceback
from http import HTTPStatus

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from takt.errors import STATUS, TaktError

CODE = web.ResponseKey("code", str)

log = logging.getLogger(__name__)


class Problem(msgspec.Struct):
    """`code` is stable, and `detail` names the cause."""

    title: str
    status: int
    code: str
    detail: str


@web.middleware
async def problems(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except TaktError as error:
        response = _response(STATUS[type(error)], error.code, error.detail)
        if error.retry_after_s is not None:
            response.headers["Retry-After"] = str(max(1, math.ceil(error.retry_after_s)))
        if response.status == HTTPStatus.UNAUTHORIZED:
            response.headers["WWW-Authenticate"] = "Bearer"
        return response
    except web.HTTPMethodNotAllowed as error:
        allowed = error.headers["Allow"]
        response = _response(error.status, "method_not_allowed", f"this route takes {allowed}")
        response.headers["Allow"] = allowed
        return response
    except web.HTTPNotFound as error:
        return _response(error.status, "not_found", "there is no such route; /openapi.json lists them")
    except Exception as error:
        # The exception's message is left out: it might quote a user's text.
        log.error("%s\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
        return _response(500, "internal_error", "the request failed for a reason that is in the server's log")


def _response(status: int, code: str, detail: str) -> web.Response:
    body = msgspec.json.encode(Problem(HTTPStatus(status).phrase, status, code, detail))
    response = web.Response(status=status, body=body, content_type="application/problem+json")
    response[CODE] = code
    return response
