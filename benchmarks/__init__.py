"""Speed, measured side by side with peers: `python -m benchmarks [suite ...]`."""
