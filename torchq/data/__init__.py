"""Logs of transitions, and what can be concluded from them."""
