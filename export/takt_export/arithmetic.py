"""The parts of a graph that differ between precisions: table look-ups and matrix products."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from takt_export.onnx_graph import CONTRIB, Graph
from takt_export.transformer import Floats, Linear

TINY = np.float32(1e-20)
"""Keeps a row of zeros from being divided by zero."""


class Fp32:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    def look_up(self, table: Floats, tokens: str) -> str:
        return self.graph.add("Gather", self.graph.constant(table), tokens)

    def linear(self, x: str, layer: Linear) -> str:
        return self._biased(self.graph.add("MatMul", x, self.graph.constant(layer.weight)), layer)

    def rectified(self, x: str, up: Linear, down: Linear) -> str:
        """Two products with a ReLU between them."""
        return self.linear(self.graph.add("Relu", self.linear(x, up)), down)

    def ranking(self, x: str, layer: Linear) -> str:
        """A product of which only the order within each row matters."""
        return self.linear(x, layer)

    def _biased(self, x: str, layer: Linear) -> str:
        return x if layer.bias is None else self.graph.add("Add", x, self.graph.constant(layer.bias))


class Quantised(NamedTuple):
    values: str
    peak: str
    """The largest magnitude in each row."""
    levels: int
    """The steps from zero to the peak."""


class Int8(Fp32):
    """Activations get a scale for each row, so that no row's rounding depends on another row."""

    def look_up(self, table: Floats, tokens: str) -> str:
        rows = self.graph.add("Gather", self.graph.constant(table.astype(np.float16)), tokens)
        return self.graph.add("Cast", rows, to=TensorProto.FLOAT)

    def linear(self, x: str, layer: Linear) -> str:
        signed = self._signed(x, layer)
        return self._biased(self._product(signed, layer, signed.peak), layer)

    def rectified(self, x: str, up: Linear, down: Linear) -> str:
        graph = self.graph
        hidden = self.linear(x, up)
        peak = self._peak(hidden)
        # Rounding to unsigned bytes clips negative values, which is the ReLU.
        values = graph.add(
            "QuantizeLinear", graph.add("Div", hidden, peak), graph.constant(np.float32(1 / 255))
        )
        return self._biased(self._product(Quantised(values, peak, 255), down, peak), down)

    def ranking(self, x: str, layer: Linear) -> str:
        if layer.bias is not None:
            return self.linear(x, layer)
        return self._product(self._signed(x, layer), layer, self.graph.constant(np.float32(1)))

    def _peak(self, x: str) -> str:
        graph = self.graph
        return graph.add("Max", graph.add("ReduceMax", x, graph.integers(-1)), graph.constant(TINY))

    def _signed(self, x: str, layer: Linear) -> Quantised:
        graph = self.graph
        peak = self._peak(graph.add("Abs", x))
        step, zero = graph.constant(np.float32(1 / 127)), graph.constant(np.uint8(128))
        return Quantised(graph.add("QuantizeLinear", graph.add("Div", x, peak), step, zero), peak, 127)

    def _product(self, x: Quantised, layer: Linear, row_scale: str) -> str:
        graph = self.graph
        weight, scale = quantise(layer.weight)
        return graph.add(
            "MatMulIntegerToFloat",
            x.values,
            graph.constant(weight),
            row_scale,
            graph.constant(scale / np.float32(x.levels)),
            graph.constant(np.uint8(255 - x.levels)),
            domain=CONTRIB,
        )


def quantise(weight: Floats) -> tuple[NDArray[np.int8], Floats]:
    """Signed bytes and a scale for each column, with which no processor's products saturate.

    Without VNNI, x86 adds the products of rows 2k and 2k + 1 in 16 bits. Against activations of up to 255
    that is exact while the two weights sum to at most 128, which costs less than a whole bit.
    """
    pairs = np.abs(weight[:-1:2] + weight[1::2]).max(axis=0)
    # Each of the two may round up by a half.
    scale = np.maximum(np.maximum(np.abs(weight).max(axis=0), pairs) / np.float32(127), TINY)
    return np.rint(weight / scale).astype(np.int8), scale
