"""The rows in flight as ONNX Runtime sees them: dense slots in buffers that never move."""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from takt_worker.cache import Cache
from takt_worker.manifest import Manifest
from takt_worker.network import Precision, graph_file


class Batch:
    def __init__(
        self, weights: Path, manifest: Manifest, precision: Precision, slots: int, threads: int
    ) -> None:
        self._encoder = _session(weights / graph_file("encoder", precision), threads)
        self._decoder = _session(weights / graph_file("decoder", precision), threads)
        self._shape = manifest, precision, slots
        self._allocate(*self._shape)

    def twin(self) -> "Batch":
        """Other slots on the same sessions, which any number of threads may run at once."""
        twin = copy.copy(self)
        twin._allocate(*self._shape)
        return twin

    def _allocate(self, manifest: Manifest, precision: Precision, slots: int) -> None:
        network = manifest.network
        self._sources = Cache(
            "source", network, slots, manifest.max_source_tokens, in_bytes=precision == "int8"
        )
        self._outputs = Cache("output", network, slots, manifest.max_output_tokens)
        self._tokens = np.zeros((slots, 1), np.int32)
        self._positions = np.zeros(slots, np.int32)
        self._source_ends = np.zeros(slots, np.int32)
        self._scores = np.zeros((slots, 1, network.vocabulary), np.float32)
        self._bindings: dict[int, onnxruntime.IOBinding] = {}

    def encode(self, slot: int, source: Sequence[int]) -> None:
        """Begins a row in a free slot."""
        self._positions[slot], self._source_ends[slot] = 0, len(source) - 1
        inputs = {
            "tokens": np.array([source], np.int32),
            "positions": np.arange(len(source), dtype=np.int32)[None],
        }
        self._sources.fill(slot, *self._encoder.run(None, inputs))

    def decode(self, tokens: Sequence[int]) -> NDArray[np.float32]:
        """Feeds a token to each of the first slots. The scores that it returns last until the next call."""
        rows = len(tokens)
        if rows not in self._bindings:
            self._bindings[rows] = self._bind(rows)
        self._tokens[:rows, 0] = tokens
        self._decoder.run_with_iobinding(self._bindings[rows])
        self._positions[:rows] += 1
        return self._scores[:rows, 0]

    def move(self, origin: int, slot: int) -> None:
        """Moves a row to a free slot, and frees the one that it had."""
        self._positions[slot], self._source_ends[slot] = self._positions[origin], self._source_ends[origin]
        self._sources.copy(origin, slot, self._source_ends[slot] + 1)
        self._outputs.copy(origin, slot, self._positions[slot])
        self.free(origin)

    def free(self, slot: int) -> None:
        self._sources.release(slot, self._source_ends[slot] + 1)
        self._outputs.release(slot, self._positions[slot])

    def _bind(self, rows: int) -> onnxruntime.IOBinding:
        binding = self._decoder.io_binding()
        binding.bind_ortvalue_input("tokens", _value(self._tokens[:rows]))
        binding.bind_ortvalue_input("positions", _value(self._positions[:rows]))
        binding.bind_ortvalue_input("source_ends", _value(self._source_ends[:rows]))
        binding.bind_ortvalue_output("scores", _value(self._scores[:rows]))
        self._sources.bind(binding, rows)
        self._outputs.bind(binding, rows)
        return binding


def _value(array: NDArray[Any]) -> onnxruntime.OrtValue:
    return onnxruntime.OrtValue.ortvalue_from_numpy(array)


def _session(path: Path, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # The graphs are built as they should run, and a fusion could change how rows are rounded.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    # A memory pattern is kept for every shape ever seen.
    options.enable_mem_pattern = False
    # Threads spin across the short nodes between two products, and no longer: Triton needs the cores too.
    options.add_session_config_entry("session.intra_op.spin_duration_us", "50")
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
