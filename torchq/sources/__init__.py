"""Where transitions come from: one file for each kind of `Source`, with what it needs to measure or to read."""
