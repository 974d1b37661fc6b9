import functools
import inspect

import pytest


def rest_slow(values, quick=1):
    """`make test` tries the first few of these parameters, and `make test-slow` the others."""
    return [pytest.param(it, marks=[pytest.mark.slow] * (place >= quick)) for place, it in enumerate(values)]


def usually(passes, of):
    """For what holds in most random scenes, and not in all: the test must pass with so many of the first seeds."""

    def decorate(test):
        @functools.wraps(test)
        def over_seeds(**arguments):
            failures = []
            for seed in range(of):
                try:
                    test(**arguments, seed=seed)
                except AssertionError as failure:
                    failures.append(f"seed {seed}: {failure}")
                assert len(failures) <= of - passes, "\n".join(failures)
                if seed + 1 - len(failures) == passes:
                    return

        others = [it for it in inspect.signature(test).parameters.values() if it.name != "seed"]
        over_seeds.__signature__ = inspect.Signature(others)
        return over_seeds

    return decorate
