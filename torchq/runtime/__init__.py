"""What stands behind an `Agent` on the host: its options, the plan resolved from them, its state and its read-outs."""
