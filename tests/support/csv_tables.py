"""Reads a table from text, by way of a file."""

import torchq as tq


def load(folder, text, kind=tq.MDP, **options):
    path = folder / "my [1] model.csv"  # the brackets must not be taken for a pattern
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return kind.load(path, **options)
