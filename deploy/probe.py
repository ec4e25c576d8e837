"""A worker container's health check: a real inference on each model, as Triton calls a dead model ready."""

import os
import secrets
import sys

import msgspec
import numpy as np
import tritonclient.grpc as triton
from tritonclient.utils import InferenceServerException, triton_to_np_dtype

from takt import contract
from takt.model_config import ModelConfig

PATIENCE_S = 10


def faults(client: triton.InferenceServerClient) -> list[str]:
    found = {}
    for model in client.get_inference_statistics(client_timeout=PATIENCE_S).model_stats:
        config = client.get_model_config(model.name, model.version, client_timeout=PATIENCE_S).config
        parameters = {key: value.string_value for key, value in config.parameters.items()}
        if "task" not in parameters:
            continue
        inputs = _row(*ModelConfig.from_parameters(model.name, parameters).first_pair())
        reply = client.infer(model.name, inputs, model.version, client_timeout=PATIENCE_S)
        found[model.name] = reply.as_numpy(contract.FINISH).item().decode()
    if not found:
        return ["no model is loaded"]
    # `expired` and `full` will do: the model is alive, only busy.
    return [f"{name} cannot translate" for name, finish in found.items() if finish == contract.Finish.ERROR]


def _row(source: str, target: str) -> list[triton.InferInput]:
    values = {
        contract.TEXT: "1",
        contract.SOURCE_LANG: source,
        contract.TARGET_LANG: target,
        contract.ROW_ID: secrets.randbits(63),
        contract.TIMEOUT_MS: 1000,
        contract.PRIORITY: contract.Priority.URGENT,
        contract.OPTIONS: msgspec.json.encode(contract.Options(max_output_tokens=1)),
    }
    return [
        triton.InferInput(name, [1, 1], datatype).set_data_from_numpy(
            np.array([[values[name]]], triton_to_np_dtype(datatype))
        )
        for name, datatype, *_ in contract.INPUTS
        if name in values
    ]


if __name__ == "__main__":
    address = f"127.0.0.1:{os.environ['TAKT_GRPC_PORT']}"
    try:
        with triton.InferenceServerClient(address, channel_args=[("grpc.enable_http_proxy", 0)]) as client:
            sys.exit("; ".join(faults(client)) or 0)
    except InferenceServerException as error:
        sys.exit(str(error))
