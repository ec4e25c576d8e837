"""Front tiers and workers on a virtual clock: the real admission, fleet and rounds, without Triton."""

import heapq
import itertools
from collections import Counter, defaultdict
from random import Random

import msgspec

from takt.contract import Priority
from takt.errors import TaktError
from takt_frontend.services.fleet import TICK_S, Fleet
from takt_frontend.services.metrics import Metrics
from takt_frontend.services.runs import Failure, ModelVersion, Reply, Run, estimate_tokens
from takt_worker import clock
from takt_worker.intake import Sent, make_row
from takt_worker.rounds import Rounds
from takt_worker.rows import Result

MODEL = ModelVersion("clock", 1)
HOP_S = 0.001


class World:
    def __init__(self):
        self.now = 0.0
        self._events = []
        self._order = itertools.count()

    def at(self, time, action, *args):
        heapq.heappush(self._events, (time, next(self._order), action, args))

    def run(self, until):
        while self._events and self._events[0][0] <= until:
            self.now, _, action, args = heapq.heappop(self._events)
            action(*args)
        self.now = until


class Worker:
    """The clock model behind a `Link`. The text `poison` kills it, and it comes back after a second."""

    def __init__(self, world, slots):
        self.world = world
        self.config = clock.config(slots)
        self.started = Counter()
        self._calls = {}
        self.restart()

    def restart(self):
        self.state = "up"
        self._engine = clock.ClockEngine(0.08, self._sleep)
        self._engine.start = self._noting(self._engine.start)
        self.rounds = Rounds([self._engine], slots=self.config.slots, round_s=0.08, clock=self._clock)
        self._ahead = None
        self._running = False

    def break_down(self, state, for_s):
        """`killed` fails the calls in flight; `frozen` never answers them."""
        if self.state != "up":
            return
        self.state, self.rounds = state, None
        calls, self._calls = self._calls, {}
        for done in calls.values() if state == "killed" else ():
            self.world.at(self.world.now + HOP_S, done, Failure.CRASHED)
        self.world.at(self.world.now + for_s, self.restart)

    def send(self, model, row, done):
        self.world.at(self.world.now + HOP_S, self._arrive, row, done)

    def cancel(self, model, row_id):
        self.world.at(self.world.now + HOP_S, lambda: self.rounds and self.rounds.cancel([row_id]))

    def _arrive(self, row, done):
        if self.state == "killed":
            self.world.at(self.world.now + HOP_S, done, Failure.TURNED_AWAY)
        if self.state != "up":
            return
        self._calls[row.id] = done

        def reply(result):
            self.world.at(self._clock(), self._reply, row.id, result)

        options = row.options and msgspec.json.encode(row.options)
        sent = Sent(row.text.encode(), b"en", b"de", row.id, row.timeout_ms, row.priority, options)
        made = make_row(sent, self.config, self._engine, reply, self.world.now)
        if isinstance(made, Result):
            reply(made)
            return
        self.rounds.submit([made])
        if not self._running:
            self._round(self.rounds)

    def _round(self, rounds):
        if rounds is not self.rounds:
            return
        self._running = not rounds.idle
        if self._running:
            self._ahead = self.world.now
            rounds.run_round(rounds.crews[0])
            self.world.at(self._ahead, self._round, rounds)
            self._ahead = None

    def _reply(self, row_id, result):
        if done := self._calls.pop(row_id, None):
            # The round ran ahead of the world, so it could not see what has arrived since.
            stats = result.stats._replace(backlog=self.rounds.stats().backlog)
            self.world.at(self.world.now + HOP_S, done, Reply(*result[:3], stats))

    def _noting(self, start):
        def note(tasks):
            self.started.update(task.text for task in tasks)
            if any(task.text == "poison" for task in tasks):
                self.world.at(self.world.now + 0.01, self.break_down, "killed", 1.0)
            start(tasks)

        return note

    def _clock(self):
        return self.world.now if self._ahead is None else self._ahead

    def _sleep(self, seconds):
        self._ahead += seconds


class Front:
    def __init__(self, world, workers, seed=0, limit=20_000):
        self.world = world
        self.fleet = Fleet(Metrics(), queue_limit=limit, clock=lambda: world.now, random=Random(seed))
        for number, worker in enumerate(workers):
            self.fleet.update(f"worker-{number}", worker, {MODEL: worker.config})
        self.lane = self.fleet.lanes[MODEL]
        self.outcomes = defaultdict(list)
        """By text: (seconds taken, the translation or the error's code)."""
        self.runs = {}
        self._tick()

    def ask(self, text, account="a", timeout_s=10.0, priority=Priority.INTERACTIVE):
        asked = self.world.now

        def done(outcome):
            found = outcome.code if isinstance(outcome, TaktError) else outcome.text
            self.outcomes[text].append((self.world.now - asked, found))

        run = Run(text, "en", "de", estimate_tokens(text), account, priority, asked + timeout_s, done)
        self.runs[text] = run
        try:
            self.lane.check([run])
        except TaktError as refusal:
            done(refusal)
        else:
            self.lane.submit([run])

    def offer(self, name, rate, seconds, seed=0, padding="", **terms):
        """Poisson arrivals from now on. Returns their texts."""
        chance, due, texts = Random(seed), self.world.now, []
        while (due := due + chance.expovariate(rate)) < self.world.now + seconds:
            texts.append(f"{name} {len(texts):06}{padding}")
            self.world.at(due, lambda text: self.ask(text, **terms), texts[-1])
        return texts

    def answered(self, texts):
        """The sorted latencies of those that were translated."""
        return sorted(took for text in texts for took, found in self.outcomes[text] if found == text)

    def _tick(self):
        self.fleet.tick()
        self.world.at(self.world.now + TICK_S, self._tick)


def cluster(workers=1, slots=32, fronts=1, **options):
    world = World()
    running = [Worker(world, slots) for _ in range(workers)]
    tiers = [Front(world, running, seed, **options) for seed in range(fronts)]
    world.run(0.5)
    return world, running, tiers
