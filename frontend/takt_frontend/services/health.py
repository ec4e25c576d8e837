"""Probes instances with a real inference, since Triton calls a dead or hung model ready."""

from collections.abc import Callable
from functools import partial

from takt.contract import Finish, Options, Priority
from takt_frontend.services.instance import Instance
from takt_frontend.services.lane import Lane
from takt_frontend.services.runs import Failure, Reply, Row

PROBE_IDLE_S = 5.0
PROBE_SILENT_S = 0.3
"""Between probes of an instance that is ejected, or that owes replies and sends none."""
HUNG_S = 1.0
HUNG_ALONE_S = 5.0
"""With nowhere else to send its rows, there is no hurry to give up on an instance."""
PROBE_TIMEOUT_MS = 400


def watch(lane: Lane, instance: Instance, clock: Callable[[], float]) -> None:
    """Called several times a second."""
    now = clock()
    silent_s = now - instance.heard
    spare = any(other.up for other in lane.instances.values() if other is not instance)
    hung_s = max(HUNG_S if spare else HUNG_ALONE_S, 4 * instance.longest_round_s)
    if (instance.in_flight or instance.probe_id is not None) and silent_s > hung_s:
        instance.eject()
        instance.probe_id = None
        lane.abandon(instance)
    if instance.probe_id is not None or not instance.listed:
        return
    pause_s = PROBE_IDLE_S if instance.up and not instance.in_flight else PROBE_SILENT_S
    if now - instance.probed > pause_s and (not instance.up or silent_s > pause_s):
        _probe(lane, instance, clock)


def _probe(lane: Lane, instance: Instance, clock: Callable[[], float]) -> None:
    instance.probe_id, instance.probed = lane.new_row_id(), clock()
    if not instance.in_flight:
        instance.heard = instance.probed
    source, target = instance.config.first_pair()
    options = Options(max_output_tokens=1)
    row = Row(instance.probe_id, "1", source, target, PROBE_TIMEOUT_MS, Priority.URGENT, options)
    instance.link.send(lane.key, row, partial(_answered, lane, instance, row.id, instance.probed, clock))


def _answered(
    lane: Lane,
    instance: Instance,
    row_id: int,
    sent: float,
    clock: Callable[[], float],
    reply: Reply | Failure,
) -> None:
    if instance.probe_id != row_id:
        return
    instance.probe_id = None
    if isinstance(reply, Failure) or reply.finish is Finish.ERROR:
        instance.eject()
        return
    # `expired` will do: only the thread that runs the rounds gives that answer, so it is alive, just full.
    instance.observe(reply, 1, sent, clock())
    instance.admit(clock())
    lane.pump()
