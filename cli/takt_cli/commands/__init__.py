"""One module per command: `NAME.py` holds the click command `NAME`.

`takt --help` imports every one of them, so each imports what an extra brings inside its function.
"""
