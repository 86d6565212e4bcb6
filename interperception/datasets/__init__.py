"""Simulated studies with planted truth, and public corpora."""

from ._round_robin import make_round_robin

__all__ = ["make_round_robin"]
