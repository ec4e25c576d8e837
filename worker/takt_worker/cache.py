"""Attention keys and values for every slot, in memory that is only spent where tokens are."""

import contextlib
import mmap
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from takt_worker.network import Network

KEPT_TOKENS = 64
"""A slot keeps the pages of this many tokens between rows, because most sentences would ask for them again."""


class Cache:
    def __init__(self, name: str, network: Network, slots: int, limit: int) -> None:
        self._name = name
        shape = (2 * network.layers, slots, network.heads, limit, network.head_size)
        self._pages = mmap.mmap(-1, 4 * int(np.prod(shape)), flags=mmap.MAP_PRIVATE)
        # One huge page would span the unused ends of many heads.
        with contextlib.suppress(OSError):
            self._pages.madvise(mmap.MADV_NOHUGEPAGE)
        self._array = np.frombuffer(self._pages, np.float32).reshape(shape)

    def tensors(self, rows: int) -> Iterator[tuple[str, NDArray[np.float32]]]:
        """The decoder's inputs for the first `rows` slots, by name."""
        for index, tensor in enumerate(self._array):
            yield f"{self._name}.{index // 2}.{('keys', 'values')[index % 2]}", tensor[:rows]

    def fill(self, slot: int, memory: NDArray[np.float32]) -> None:
        """Stores the encoder's output, which has one line for each token."""
        tensors, _, heads, _, size = self._array.shape
        by_head = memory.reshape(-1, tensors, heads, size).transpose(1, 2, 0, 3)
        self._array[:, slot, :, : by_head.shape[2]] = by_head

    def copy(self, origin: int, slot: int, tokens: int) -> None:
        # Tensor by tensor: NumPy would take the two slots for overlapping, and copy twice.
        for tensor in self._array:
            tensor[slot, :, :tokens] = tensor[origin, :, :tokens]

    def release(self, slot: int, tokens: int) -> None:
        """Gives back to the system what a long row used in a slot."""
        if tokens <= KEPT_TOKENS:
            return
        tensor_bytes, slot_bytes, head_bytes, _, _ = self._array.strides
        kept_bytes = KEPT_TOKENS * self._array.strides[3]
        for first in range(slot * slot_bytes, self._array.nbytes, tensor_bytes):
            for head in range(first, first + slot_bytes, head_bytes):
                start = -(-(head + kept_bytes) // mmap.PAGESIZE) * mmap.PAGESIZE
                end = (head + head_bytes) // mmap.PAGESIZE * mmap.PAGESIZE
                if start < end:
                    self._pages.madvise(mmap.MADV_DONTNEED, start, end - start)
