"""Tables and linear features: read a value, find the best, add along a feature."""
