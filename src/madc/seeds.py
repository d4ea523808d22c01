"""Random numbers. Nothing in madc touches a global generator."""

from numbers import Integral

import numpy as np

from madc.errors import MadcError


def generator(seed: int, *stream: int) -> np.random.Generator:
    """The generator for one numbered piece of a seeded job, whichever core or machine runs it."""
    require_whole("seed", seed, 0)
    return np.random.default_rng(np.random.SeedSequence(int(seed), spawn_key=stream))


def require_whole(name: str, value: object, least: int, most: float = np.inf) -> None:
    if not isinstance(value, Integral) or isinstance(value, bool) or not least <= int(value) <= most:
        span = f"{least} or more" if most == np.inf else f"from {least} to {most:,.0f}"
        raise MadcError(f"{name} must be a whole number, {span}. Got {value!r}.")
