"""Exact solvers, which prove each answer before they return it. docs/solvers.md has the method."""
