"""How many slots an export for a GPU gets."""

import subprocess
from pathlib import Path

from takt.errors import TaktError

MOST_SLOTS = 256
"""More rows lengthen every step, and each doubling adds shapes to warm."""
SHARE = 0.5
"""Of the device's memory, because a rollout holds two versions at once."""


def slots(checkpoint: Path, device_gb: float) -> int:
    from takt_perf.plan import architecture, memory

    parts = memory.on_device(architecture.read(checkpoint, precision="fp16"))
    if fitting := memory.most_slots(parts, SHARE * device_gb):
        return min(fitting, MOST_SLOTS)
    raise TaktError(
        f"one slot of this model needs {sum(part.gb(1) for part in parts):.1f} GB, more than half of the "
        f"GPU's {device_gb:g} GB: give --slots to use more of it"
    )


def memory_gb() -> float:
    """Of the smallest GPU here."""
    query = ["nvidia-smi", "--query-gpu=memory.total", "--format=csv,noheader,nounits"]
    try:
        mebibytes = subprocess.run(query, capture_output=True, check=True, timeout=30).stdout.split()
        return min(map(float, mebibytes)) * 2**20 / 1e9
    except (OSError, subprocess.SubprocessError, ValueError) as error:
        raise TaktError(
            "nvidia-smi reports no GPU to size the slots for: give --device-gb or --slots"
        ) from error
