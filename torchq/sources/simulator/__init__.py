"""A user's step function as a source."""
