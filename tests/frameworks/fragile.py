import os


def crash(ledger: str) -> None:
    """Write a line to the ledger, then die without a reply."""
    with open(ledger, "a") as lines:
        lines.write("ran\n")
    os._exit(1)
