"""The training driver, what it records, and checkpoints."""
