import pytest


def rest_slow(values, quick=1):
    """`make test` tries the first few of these parameters, and `make test-slow` the others."""
    return [pytest.param(it, marks=[pytest.mark.slow] * (place >= quick)) for place, it in enumerate(values)]
