"""Fills the templates. They escape every value, so a name in a plan stays text."""

import math

import jinja2

from takt_perf.plan.result import Result
from takt_perf.profile import Profile
from takt_perf.report.latency import latencies

_MISSING = "–"


def render(result: Result, profile: Profile | None = None) -> str:
    """`profile` adds what `takt perf` measured to its model's latency."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("takt_perf.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": number, "percent": percent, "exact": exact}
    return environment.get_template("page.html").render(plan=result, latencies=latencies(result, profile))


def number(value: float | None) -> str:
    """Whole from 1,000 on, and four significant digits below."""
    if value is None:
        return _MISSING
    return f"{value:,.0f}" if abs(value) >= 999.95 else f"{value:.4g}"


def exact(value: float | str) -> str:
    """An input, as it was given."""
    return value if isinstance(value, str) else f"{value:,.15g}"


def percent(share: float | None) -> str:
    """With the digits that tell it from 0% and 100%: 99.97% is not always, and 100.02% is too much."""
    if share is None:
        return _MISSING
    gap = 100 * min(abs(share), abs(1 - share))
    digits = min(7, max(1, 1 - math.floor(math.log10(gap)))) if gap else 1
    return f"{100 * share:,.{digits}f}".rstrip("0").rstrip(".") + "%"
