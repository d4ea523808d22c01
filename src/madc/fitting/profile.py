"""Profile-likelihood limits of any quantity.

A fit with the quantity on a spring lands exactly on its profile, and the spring's tension is the
profile's slope there. Newton's method then moves the spring until the deviance is right.
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from madc.arrays import Array
from madc.errors import ModelError
from madc.fitting.optimiser import Tethers
from madc.fitting.solution import Solution
from madc.model.layout import Likelihood

_ENDLESS = 20.0  # units past the estimate at which a profile that has not fallen is taken never to


class Search(NamedTuple):
    """One limit to find, in each element."""

    table: Array
    node: Array
    side: Array
    estimate: Array
    ordinary: Array
    error: Array  # NaN at infinity or on a bound
    unit: Array
    bound: Array


def normal_quantile(level: float) -> float:
    if not 0 < level < 1:
        raise ModelError(f"The level of an interval lies between 0 and 1, as 0.95 does. Got {level!r}.")
    return NormalDist().inv_cdf((1 + level) / 2)


def profile_limits(solution: Solution, likelihood: Likelihood, search: Search, level: float) -> Array:
    # Everything is mirrored by `side`, so that outward is upward.
    z, side = normal_quantile(level), search.side
    estimate, ordinary, bound = side * search.estimate, side * search.ordinary, side * search.bound
    regular = search.error > 1e-9 * search.unit
    scale = np.where(regular, np.minimum(search.error, search.unit), 0.3 * search.unit)
    stiffness = 30 / scale**2
    # A profile that has levelled off well past the estimate will not fall further, and is hard to follow.
    past = np.maximum(estimate, ordinary) + 1.5 * search.unit
    beyond = past + 2 * np.nan_to_num(search.error)
    endless = beyond + _ENDLESS * search.unit
    target = estimate + np.where(regular, z * scale * (1 + 1 / 30), np.maximum((ordinary - estimate) / 2, scale))
    inside, outside = estimate.copy(), np.full(len(side), np.inf)
    reached, overshot = estimate.copy(), np.full(len(side), np.inf)  # where those two springs left the quantity
    limit, theta, active = np.full(len(side), np.nan), solution.theta[search.table], np.arange(len(side))
    fresh = solution.starts_near(3)[:, 1:]

    for attempt in range(100):
        table, spring, pull = search.table[active], target[active], stiffness[active]
        starts = np.concatenate([theta[active, None], fresh[table]], 1)
        summits = solution.tethered(
            likelihood, table, starts, Tethers(search.node[active], side[active] * spring, pull)
        )
        with np.errstate(all="ignore"):
            position = side[active] * summits.position
            tension = pull * (spring - position)
            fall = solution.summits.value[table] - summits.value - tension**2 / (2 * pull)
            root = np.sqrt(2 * np.maximum(fall, 0))
            newton = position + (z - root) * root / tension
            proposal = newton + tension * z / root / pull
        short = root < z
        theta[active[short]] = summits.theta[short]
        inside[active[short]], outside[active[~short]] = spring[short], spring[~short]
        reached[active[short]], overshot[active[~short]] = position[short], position[~short]
        # Where the profile has a cliff or two branches, the quantity jumps. A stiffer spring reaches into the gap.
        width, gap = outside[active] - inside[active], overshot[active] - reached[active]
        jumps = (gap > 3 * width) & (gap > 1e-3 * scale[active]) & (pull * scale[active] ** 2 < 1e7)
        again = active[jumps]
        stiffness[again], inside[again], outside[again] = 100 * stiffness[again], reached[again], overshot[again]
        low, high, travelled = inside[active], outside[active], spring - estimate[active]

        far_out = position > np.where(root > 0.5, past[active], beyond[active])
        outcomes = (
            (short & (position >= bound[active] - 1e-7), bound[active]),
            ((np.abs(root - z) < 0.01) & (np.abs(newton - position) < 0.05 * scale[active]), newton),
            (short & (position > endless[active]), np.inf),
            (short & far_out & (np.abs(tension) * search.unit[active] < 1e-3), np.inf),
            # A cliff, or some other bound of the model stops the quantity.
            ((high - low < 1e-4 * scale[active]) | (short & (tension * scale[active] > 1e4)), reached[active]),
        )
        found = np.select([case for case, _ in outcomes], [value for _, value in outcomes], np.nan)
        limit[active] = np.minimum(found, bound[active])

        farthest = spring + 2 * np.maximum(travelled, scale[active])
        onward = np.where(proposal > low, np.minimum(proposal, farthest), farthest)
        onward = np.maximum(onward, spring + travelled) if attempt >= 4 else onward
        bracketed = np.where(
            (proposal > low) & (proposal < high) & (attempt % 4 < 3) & ~jumps, proposal, (low + high) / 2
        )
        target[active] = np.where(np.isinf(high), onward, bracketed)
        active = active[np.isnan(found)]
        if not len(active):
            break
    return side * limit
