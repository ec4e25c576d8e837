"""Language codes as people write them."""


def normalise(code: str) -> str:
    """`de`, `DE`, `de-DE` and `de_AT` all give `de`."""
    return code.strip().lower().replace("_", "-").partition("-")[0]
