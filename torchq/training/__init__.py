"""Training: the driver, what it records, live environments and checkpoints."""
