"""Surak timed beside its peers, in one run and with outputs checked: `python -m benchmarks`."""
