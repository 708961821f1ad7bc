"""The model, its importers and its exact solvers."""
