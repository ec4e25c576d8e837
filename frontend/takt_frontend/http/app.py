"""Builds the aiohttp application from the routes."""

from collections.abc import Sequence

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from takt.errors import Forbidden, Unauthorized
from takt_frontend.http import bodies, openapi
from takt_frontend.http.observed import TIMELINE
from takt_frontend.http.problems import problems
from takt_frontend.http.routes import Call, Route
from takt_frontend.services.keys import Account, Keys

_NOBODY = Account("")


def make_app(
    routes: Sequence[Route], keys: Keys, observed: Middleware, *, max_body_bytes: int
) -> web.Application:
    app = web.Application(middlewares=[observed, problems], client_max_size=max_body_bytes)
    for route in [*routes, openapi.route(routes)]:
        app.add_routes([web.route(route.method, route.path, _handler(route, keys))])
    return app


def _handler(route: Route, keys: Keys) -> Handler:
    async def handle(request: web.Request) -> web.StreamResponse:
        account = _NOBODY if route.access == "open" else await keys.account(_key(request))
        timeline = request[TIMELINE]
        timeline.account = account.name or None
        if route.access == "admin" and not account.admin:
            raise Forbidden("this route needs an admin's key")
        body = None if route.body is None else await bodies.read(request, route.body)
        result = await route.handler(Call(request, account, body, timeline))
        return result if isinstance(result, web.StreamResponse) else bodies.reply(result, route.status)

    return handle


def _key(request: web.Request) -> str:
    scheme, _, key = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not key.strip():
        raise Unauthorized("send a key in the header `Authorization: Bearer KEY`")
    return key.strip()
