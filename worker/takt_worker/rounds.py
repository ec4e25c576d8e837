"""The scheduler: fill the free slots, encode, then decode all live rows until the round is over."""

import logging
import math
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable
from typing import Generic

from takt.contract import Finish, Stats
from takt_worker.engine import Engine, Output, T
from takt_worker.rows import Result, Row, Waiting

WAITING_PER_SLOT = 32
REMEMBERED_CANCELS = 10_000
ENCODE_SHARE = 0.6
"""How much of a round encoding may take. Live rows stand still meanwhile."""

log = logging.getLogger(__name__)


class Rounds(Generic[T]):
    """`submit`, `cancel` and `close` may come from any thread; one thread runs the rounds."""

    def __init__(self, engine: Engine[T], *, slots: int, round_s: float, clock: Callable[[], float]) -> None:
        self._engine = engine
        self._slots = slots
        self._round_s = round_s
        self._clock = clock
        self._changed = threading.Condition()
        self._waiting = Waiting[T](WAITING_PER_SLOT * slots)
        # A cancel can overtake its row, so ids are kept until newer ones push them out.
        self._cancelled: OrderedDict[int, None] = OrderedDict()
        self._closed = False
        self._live: dict[T, Row[T]] = {}
        self._encoded_tokens = 0.0
        self._encoding_s = 0.0
        self._batch = 0
        self._last_round_s = 0.0
        self._finished = 0
        self._busy_s = 0.0

    @property
    def idle(self) -> bool:
        return not self._live and not self._waiting

    def submit(self, rows: Iterable[Row[T]]) -> None:
        with self._changed:
            for row in rows:
                row.arrived = self._clock()
                if left_out := self._waiting.add(row):
                    self._answer(left_out, Finish.FULL, detail="the worker's queue is full; send it again")
            self._changed.notify()

    def cancel(self, ids: Iterable[int]) -> None:
        with self._changed:
            self._cancelled.update(dict.fromkeys(ids))
            while len(self._cancelled) > REMEMBERED_CANCELS:
                self._cancelled.popitem(last=False)

    def close(self) -> None:
        """Makes `run` return once every row has been answered."""
        with self._changed:
            self._closed = True
            self._changed.notify()

    def run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._closed or not self.idle)
                if self.idle:
                    return
            self.run_round()

    def run_round(self) -> None:
        began = self._clock()
        with self._changed:
            self._sweep(began)
            starting = self._fill(began)
        if not self._live:
            return
        self._batch = len(self._live)
        for row in self._live.values():
            row.rounds += 1
        try:
            self._encode(starting)
            self._decode(until=began + self._round_s)
        except Exception as error:
            self._isolate(error)
        self._last_round_s = self._clock() - began
        self._busy_s += self._last_round_s

    def stats(self, row: Row[T] | None = None, output_tokens: int = 0) -> Stats:
        worker = (
            len(self._waiting),
            self._batch,
            _micro(self._last_round_s),
            self._finished,
            _micro(self._busy_s),
        )
        if row is None:
            return Stats(0, 0, 0, 0, 0, *worker)
        now = self._clock()
        started = now if row.started is None else row.started
        waited, ran = _micro(started - row.arrived), _micro(now - started)
        return Stats(row.task.source_tokens, output_tokens, waited, ran, row.rounds, *worker)

    def _sweep(self, now: float) -> None:
        def unwanted(row: Row[T]) -> bool:
            return row.deadline <= now or row.id in self._cancelled

        running = [row for row in self._live.values() if unwanted(row)]
        self._release(running)
        for row in running + self._waiting.remove(unwanted):
            if row.id in self._cancelled:
                self._answer(row, Finish.CANCELLED, detail="the row was cancelled")
            else:
                self._answer(row, Finish.EXPIRED, detail="the row's timeout passed")

    def _fill(self, now: float) -> list[Row[T]]:
        starting: list[Row[T]] = []
        budget = self._token_budget()
        closed = any(row.alone for row in self._live.values())
        while not closed and len(self._live) < self._slots:
            row = next(self._waiting.in_order(), None)
            if row is None or (row.alone and self._live) or (starting and row.task.source_tokens > budget):
                break
            self._waiting.take(row)
            row.started = now
            self._live[row.task] = row
            starting.append(row)
            budget -= row.task.source_tokens
            closed = row.alone
        return starting

    def _token_budget(self) -> float:
        if not self._encoding_s:
            return math.inf if self._encoded_tokens else 0
        return ENCODE_SHARE * self._round_s * self._encoded_tokens / self._encoding_s

    def _encode(self, rows: list[Row[T]]) -> None:
        if not rows:
            return
        began = self._clock()
        self._engine.start([row.task for row in rows])
        self._encoding_s = 0.8 * self._encoding_s + self._clock() - began
        self._encoded_tokens = 0.8 * self._encoded_tokens + sum(row.task.source_tokens for row in rows)

    def _decode(self, until: float) -> None:
        while self._live:
            for task, output in self._engine.step():
                self._finished += 1
                self._deliver(self._live.pop(task), output)
            if self._clock() >= until:
                return

    def _deliver(self, row: Row[T], output: Output) -> None:
        cut = output.finish is Finish.OUTPUT_LIMIT
        detail = f"the output reached its limit of {output.tokens} tokens" if cut else ""
        row.reply(Result(output.finish, output.text, detail, self.stats(row, output.tokens)))

    def _isolate(self, error: Exception) -> None:
        """The engine cannot say which row broke it, so each runs again alone and only the bad one fails."""
        # The message is left out: it might quote a user's text.
        log.error("the engine raised %s with %d rows", type(error).__name__, len(self._live))
        rows = list(self._live.values())
        self._release(rows)
        if len(rows) == 1:
            self._answer(
                rows[0], Finish.ERROR, detail=f"the engine failed on this row: {type(error).__name__}"
            )
            return
        with self._changed:
            for row in reversed(rows):
                row.alone = True
                self._waiting.put_back(row)

    def _release(self, rows: list[Row[T]]) -> None:
        if rows:
            self._engine.drop([row.task for row in rows])
        for row in rows:
            del self._live[row.task]

    def _answer(self, row: Row[T], finish: Finish, detail: str) -> None:
        row.reply(Result(finish, "", detail, self.stats(row)))


def _micro(seconds: float) -> int:
    return round(seconds * 1e6)
