"""Gives each request an id, and accounts for it in the metrics, the log and a trace."""

import re
import time
from collections.abc import Callable
from functools import cache
from random import getrandbits

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from takt_frontend.http.problems import CODE
from takt_frontend.services.metrics import Metrics
from takt_frontend.services.timeline import Finished, Timeline

TIMELINE = web.RequestKey("timeline", Timeline)
HUNG_UP = 499

_ID = re.compile(r"[\w.:-]{1,64}", re.ASCII)
_POLLED = ("/healthz", "/readyz", "/metrics")


def observed(metrics: Metrics, report: Callable[[Finished], None]) -> Middleware:
    requests, refusals = cache(metrics.requests.labels), cache(metrics.refusals.labels)

    @web.middleware
    async def observe(request: web.Request, handler: Handler) -> web.StreamResponse:
        # The route's pattern, never the path, which is the caller's text.
        resource = request.match_info.route.resource
        route = resource.canonical if resource else "unknown"
        timeline = request[TIMELINE] = Timeline(time.monotonic())
        if route in _POLLED:
            return await handler(request)
        request_id = request.headers.get("X-Request-Id", "")
        if not _ID.fullmatch(request_id):
            request_id = f"{getrandbits(64):016x}"
        status, code = HUNG_UP, None
        try:
            response = await handler(request)
            response.headers["X-Request-Id"] = request_id
            status, code = response.status, response.get(CODE)
            return response
        finally:
            seconds = time.monotonic() - timeline.arrived
            requests(route, status).inc()
            if code:
                refusals(code).inc()
            elif status != HUNG_UP:
                metrics.request_seconds.labels(route).observe(seconds)
            parent = request.headers.get("traceparent")
            report(Finished(request_id, request.method, route, status, code, seconds, timeline, parent))

    return observe
