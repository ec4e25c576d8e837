"""Plans and recorded arrivals, as people write them and get them wrong."""

from pathlib import Path
from random import Random

import pytest

from takt.errors import TaktError
from takt_perf.plan import recorded
from takt_perf.plan.planner import evaluate
from takt_perf.plan.reading import read

PLANS = Path(__file__).parents[2] / "perf" / "plans"


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("clock", "occupancy", "ocupancy", "ocupancy: unknown key; did you mean occupancy?"),
        ("clock", "round_ms", "round_s", "models.clock.round_s: wrong unit; the key is round_ms"),
        ("clock", "rate_per_s", "rate_per_minute", "rate_per_minute: wrong unit; the key is rate_per_s"),
        ("clock", "ms = 80", 'ms = "80 ms"', "models.clock.round_ms: must be a plain number"),
        ("clock", "ms = 80", "ms = 80 ms", "is not valid TOML: Expected newline"),
        ("clock", "ms = 80", "ms = 0.08", "models.clock.round_ms: must be at least 1 (ms), not 0.08"),
        ("clock", "= 320", "= -320", "rate_per_s: cannot be negative"),
        ("clock", "= 320", "= 0", "rate_per_s: must be at least"),
        ("clock", "= 320", "= nan", "rate_per_s: must be a finite number"),
        ("clock", "= 320", "= inf", "rate_per_s: must be a finite number"),
        ("clock", "= 320", "= true", "rate_per_s: must be a plain number"),
        ("clock", "rate_per_s = 320", "", "rate_per_s: is missing"),
        ("clock", "= 0.8", "= 80", "occupancy: must be at most 1 (80% is 0.8), not 80"),
        ("clock", "slots = 32", "slots = 32.5", "models.clock.slots: must be a whole number"),
        ("clock", "format = 1", "format = 2", "has format 2, and this release reads format 1"),
        ("clock", "format = 1", "slots = 1", "did you mean models.NAME.slots"),
        (
            "clock",
            "format = 1",
            'measured = ["p99"]',
            "measured: the plan has no key p99; did you mean p99_ms?",
        ),
        ("clock", "en>de", "en-de", 'a pair is written as "en>de"'),
        ("clock", "[models.clock]", "[[models]]", "models: must be a table of names"),
        ("translation", "= 0.35", "= 0.25", "models.*.pairs: the shares add up to 0.9, not 1"),
        ("documents", "= 0.7", "= 0.8", "add up to 1.1, not 1 (stages.text_layer.share = 0.8, stages.ocr."),
        ("documents", "held_s = 30", "", "stages.assembly.held_s: is missing"),
        ("search", '"prefill"', '"prefil"', "stages.decode.after: must be ingress, misses or an earlier"),
        (
            "search",
            '= "gpu"',
            '= "gpus"',
            "stages.rerank.device: there is no [devices.gpus]; did you mean gpu?",
        ),
        ("search", "text_bytes = 1500", "", "stages.shards.index.text_bytes: is missing"),
    ],
)
def test_a_mistake_names_its_place_and_cause(tmp_path, name, old, new, message):
    path = tmp_path / "plan.toml"
    path.write_text((PLANS / f"{name}.toml").read_text().replace(old, new))
    with pytest.raises(TaktError) as raised:
        read(path)
    assert raised.value.detail.startswith(str(path))
    assert message in raised.value.detail


def test_a_plan_saved_on_windows_reads_the_same(tmp_path):
    text = (
        (PLANS / "search.toml")
        .read_text()
        .replace("cache_hit_rate", "Cache-Hit-Rate")
        .replace("fp16", "FP16")
    )
    (tmp_path / "plan.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert read(tmp_path / "plan.toml") == read(PLANS / "search.toml")


def test_set_reaches_nested_keys_and_makes_tables():
    overrides = [
        "stages.decode.memory.precision=fp8",
        "failure.zones = 3",
        "batch_sizes=[4, 8]",
        "name=My\xa0plan",
    ]
    plan = read(PLANS / "search.toml", overrides)
    assert (plan.stages["decode"].memory.precision, plan.failure.zones) == ("fp8", 3)
    assert (plan.batch_sizes, plan.name) == ((4, 8), "My\xa0plan")


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("rate_per_s", "--set takes key=value"),
        ("rate_per_s=-1", "--set rate_per_s: cannot be negative"),
        ("rate_per_s.x=1", "rate_per_s is not a table"),
        ("stages.rerenk.share=1", "the plan has no stages.rerenk; did you mean rerank?"),
        ("stages.rerank.p99_ms=80ms", "--set stages.rerank.p99_ms: must be a plain number"),
    ],
)
def test_a_wrong_set_is_named(override, message):
    with pytest.raises(TaktError) as raised:
        read(PLANS / "search.toml", [override])
    assert message in raised.value.detail


def test_any_value_gives_a_result_or_a_message():
    chance, path = Random(3), PLANS / "documents.toml"
    keys = [each.key for each in evaluate(read(path)).inputs]
    values = ["0", "1", "0.5", "1e-6", "7", "1e6", "1e12", "9" * 400, "[]", "{}", '""', "1979-05-27"]
    results = 0
    for _ in range(200):
        overrides = [f"{chance.choice(keys)}={chance.choice(values)}" for _ in range(chance.randint(1, 2))]
        try:
            result = evaluate(read(path, overrides))
        except TaktError:
            continue
        results += 1
        assert all(pool.surviving >= pool.needed for pool in result.pools), overrides
    assert results > 20


@pytest.mark.parametrize(
    "text",
    [
        "0\n0.5\n2\n",
        '\ufeffTime\r\n\r\n"1700000002"\r\n1700000000;\r\n1700000000.5 # late\r\n',
        "time_ms\n1700000000000\n1700000000500\n1700000002000",
        "2026-01-31T09:00:00Z\n2026-01-31 09:00:00,5\n2026-01-31T10:00:02+01:00\n",
    ],
)
def test_times_as_people_save_them(tmp_path, text):
    (tmp_path / "times").write_text(text, encoding="utf-8")
    assert recorded.read(tmp_path / "times") == [0, 0.5, 2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0\n0,5\n", "line 2: '0,5' is not a time"),
        ("0\n1\nsoon\n", "line 3: 'soon' is not a time"),
        ("0\nnan\n", "line 2"),
        ("time\nn/a\n1\n2", "line 2"),
        ("0\n#N/A\n1", "line 2"),
        ("1700000000000\n1700000000500\n", "too large for seconds"),
        ("time\n", "at least two different times"),
    ],
)
def test_unclear_times_are_refused(tmp_path, text, message):
    (tmp_path / "times").write_text(text)
    with pytest.raises(TaktError, match=message):
        recorded.read(tmp_path / "times")


def test_whole_seconds_are_no_bursts(tmp_path):
    (tmp_path / "times").write_text("5\n" * 100 + "6\n" * 100)
    assert 30 < sum(time < 0.5 for time in recorded.read(tmp_path / "times")) < 70


@pytest.mark.parametrize("rate_per_s", [10, 1000])
def test_a_recording_is_brought_to_the_rate(rate_per_s):
    played = recorded.replay([n / 100 for n in range(10_000)], rate_per_s, 500, Random(0))
    assert len(played) / played[-1] == pytest.approx(rate_per_s, rel=0.15)
