"""Ours beside the stock way. Run one as ``python -m benchmarks.<name>``."""
