"""A live Gymnasium environment as a source. Each run has a copy of its own."""
