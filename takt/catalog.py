"""The models that Takt knows by name, and where a repository keeps their files."""

from pathlib import Path

STARTER_CHECKPOINT = "google-t5/t5-small"
STARTER_MODEL = "t5_small"

WEIGHTS = "weights"
"""The folder, inside a version, that holds all that an export makes. It appears whole or not at all."""


def versions(entry: Path) -> list[int]:
    """The exported versions of a repository entry, oldest first."""
    return sorted(
        int(path.parent.name) for path in entry.glob(f"*/{WEIGHTS}") if path.parent.name.isdecimal()
    )


def exported_models(repository: Path) -> list[str]:
    return sorted(
        config.parent.name
        for config in repository.glob("*/config.pbtxt")
        if not config.parent.name.startswith(".") and versions(config.parent)
    )
