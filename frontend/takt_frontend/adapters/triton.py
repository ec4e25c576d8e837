"""One worker, over Triton's gRPC. The one place that reads Triton's statuses."""

import asyncio
import struct
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

import grpc
import msgspec
import tritonclient.grpc.aio as triton
from tritonclient.grpc import service_pb2
from tritonclient.utils import InferenceServerException

from takt import contract, control
from takt.contract import Finish, Stats
from takt.errors import Unavailable
from takt.model_config import ModelConfig
from takt_frontend.services.runs import Failure, ModelVersion, Reply, Row

ASK_TIMEOUT_S = 2.0
CANCEL_GATHER_S = 0.005
GIVE_UP_S = 30.0
"""A gRPC deadline that races with a reply can crash Triton 2.51. So the row's own timeout travels in band,
and gRPC's comes this much later: only to free calls that a dead model will never answer."""

T = TypeVar("T")

_CHANNEL = [
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.enable_http_proxy", 0),
]
_TYPES = {tensor.name: tensor.datatype for tensor in contract.INPUTS}
_STATS = struct.Struct(f"<{len(Stats._fields)}q")
_NOT_RUN = (
    "failed to connect",
    "Server not ready",
    "stopped accepting new",
    "is not found",
    "not at ready state",
    "no available versions",
)


class TritonLink:
    def __init__(self, address: str) -> None:
        self._client = triton.InferenceServerClient(address, channel_args=_CHANNEL)
        # The client's own `infer` goes through NumPy and costs twice the CPU of filling the message here.
        self._infer = self._client._client_stub.ModelInfer
        self._calls: set[asyncio.Task[Any]] = set()
        self._cancels: dict[ModelVersion, list[int]] = {}

    async def versions(self) -> set[ModelVersion]:
        # The repository's index is behind the control secret. Statistics name every ready version too.
        answer = await _ask(self._client.get_inference_statistics(client_timeout=ASK_TIMEOUT_S))
        return {ModelVersion(model.name, int(model.version)) for model in answer.model_stats}

    async def config(self, model: ModelVersion) -> ModelConfig | None:
        """`None` for a model that is not one of Takt's."""
        answer = await _ask(
            self._client.get_model_config(model.model, str(model.version), client_timeout=ASK_TIMEOUT_S)
        )
        parameters = {key: value.string_value for key, value in answer.config.parameters.items()}
        return ModelConfig.from_parameters(model.model, parameters) if "task" in parameters else None

    def send(self, model: ModelVersion, row: Row, done: Callable[[Reply | Failure], None]) -> None:
        request = _request(model, row.text, row.source, row.target)
        _add(request, contract.ROW_ID, struct.pack("<Q", row.id))
        _add(request, contract.TIMEOUT_MS, struct.pack("<i", row.timeout_ms))
        _add(request, contract.PRIORITY, struct.pack("<i", row.priority))
        if row.options:
            _add(request, contract.OPTIONS, _element(msgspec.json.encode(row.options)))
        self._spawn(self._call(request, row.timeout_ms / 1000 + GIVE_UP_S, done))

    def cancel(self, model: ModelVersion, row_id: int) -> None:
        if model not in self._cancels:
            self._cancels[model] = []
            self._spawn(self._send_cancels(model))
        self._cancels[model].append(row_id)

    def ask(self, asked: control.Request) -> asyncio.Task[control.Report | None]:
        """Gives `None` if the worker's supervisor does not answer, or it has none. Never cancel the task."""
        return self._spawn(self._relay(asked))

    async def settle(self, wait_s: float) -> None:
        """Gives calls time to end. Closing the channel cancels them, which Triton may not survive."""
        if self._calls:
            await asyncio.wait(self._calls, timeout=wait_s)

    async def close(self) -> None:
        await self._client.close()

    def _spawn(self, call: Coroutine[None, None, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(call)
        self._calls.add(task)
        task.add_done_callback(self._calls.discard)
        return task

    async def _relay(self, asked: control.Request) -> control.Report | None:
        request = service_pb2.ModelInferRequest(model_name=control.MODEL)
        request.inputs.add(name=control.REQUEST, datatype="BYTES", shape=(1,))
        request.raw_input_contents.append(_element(msgspec.json.encode(asked)))
        try:
            response = await self._infer(request, timeout=GIVE_UP_S)
            return msgspec.json.decode(response.raw_output_contents[0][4:], type=control.Report)
        except (grpc.aio.AioRpcError, grpc.aio.UsageError, msgspec.DecodeError):
            return None

    async def _call(self, request: Any, timeout_s: float, done: Callable[[Reply | Failure], None]) -> None:
        try:
            response = await self._infer(request, timeout=timeout_s)
        except grpc.aio.AioRpcError as error:
            # Stopping, not loaded and a lost connection are all UNAVAILABLE; only the message differs.
            not_run = any(sign in (error.details() or "") for sign in _NOT_RUN)
            done(Failure.TURNED_AWAY if not_run else Failure.CRASHED)
        except grpc.aio.UsageError:
            done(Failure.TURNED_AWAY)
        else:
            done(_reply(response))

    async def _send_cancels(self, model: ModelVersion) -> None:
        await asyncio.sleep(CANCEL_GATHER_S)
        ids = self._cancels.pop(model)
        request = _request(model, "", "", "")
        _add(request, contract.CANCEL, struct.pack(f"<{len(ids)}Q", *ids), width=len(ids))
        await self._call(request, GIVE_UP_S, lambda _: None)


async def _ask(question: Coroutine[None, None, Any]) -> Any:
    try:
        return await question
    except InferenceServerException as error:
        raise Unavailable(str(error.message()), code="no_worker") from error


def _request(model: ModelVersion, text: str, source: str, target: str) -> Any:
    request = service_pb2.ModelInferRequest(model_name=model.model, model_version=str(model.version))
    _add(request, contract.TEXT, _element(text.encode()))
    _add(request, contract.SOURCE_LANG, _element(source.encode()))
    _add(request, contract.TARGET_LANG, _element(target.encode()))
    return request


def _add(request: Any, name: str, content: bytes, width: int = 1) -> None:
    request.inputs.add(name=name, datatype=_TYPES[name], shape=(1, width))
    request.raw_input_contents.append(content)


def _element(value: bytes) -> bytes:
    """An element of a BYTES tensor is its length in four bytes, then its content."""
    return struct.pack("<I", len(value)) + value


def _reply(response: Any) -> Reply:
    raw = {
        output.name: data for output, data in zip(response.outputs, response.raw_output_contents, strict=True)
    }
    finish, text, detail = (
        raw[name][4:].decode() for name in (contract.FINISH, contract.TRANSLATION, contract.DETAIL)
    )
    return Reply(Finish(finish), text, detail, Stats(*_STATS.unpack_from(raw[contract.STATS])))
