"""What `effect` claims, for a batch of experiments. Power and calibration studies call the same functions."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from madc.analysis.group_tests import GroupTests
from madc.analysis.observer_tests import ObserverTests
from madc.analysis.variants import BIAS, SENSITIVITY, Variant, least_favourable, plausible
from madc.arrays import Array
from madc.errors import MadcError
from madc.progress import tracked


@dataclass(frozen=True, eq=False)
class Decision:
    """Arrays are experiments x variants."""

    variants: list[Variant]
    aic: Array
    p: dict[str, Array] = field(default_factory=dict)
    each: dict[str, Array] = field(default_factory=dict)
    """For groups, experiments x alternatives x variants."""
    used: dict[str, Array] = field(default_factory=dict)
    """For groups, subjects x alternatives: whose change is determined."""

    @cached_property
    def allowed(self) -> Array:
        # A variant with no one number for the change in d cannot stand in for the rest, so it rules none out.
        whole = _tests(self.variants, SENSITIVITY)
        return plausible(self.variants, np.where(whole, self.aic, np.inf)) | ~whole

    def p_value(self, aspect: str) -> Array:
        return least_favourable(self.p[aspect], self._counting(aspect))

    def by_alternative(self, aspect: str) -> Array:
        return least_favourable(self.each[aspect], self._counting(aspect)[:, None])

    def _counting(self, aspect: str) -> Array:
        return self.allowed & _tests(self.variants, aspect)

    def testing(self, aspect: str, experiment: int) -> list[int]:
        return list(np.flatnonzero(self._counting(aspect)[experiment]))

    def reported(self, experiment: int) -> int:
        candidates = self.testing(SENSITIVITY, experiment)
        return 0 if 0 in candidates else min(candidates, key=lambda i: self.aic[experiment, i])


def require_alpha(alpha: float) -> None:
    if not isinstance(alpha, float) or not 0 < alpha < 0.5:
        raise MadcError(f"alpha is the level of the tests, such as 0.05. Got {alpha!r}.")


def _tests(variants: list[Variant], aspect: str) -> Array:
    return np.array([aspect in variant.changes for variant in variants])


def decide_for_observers(tests: list[ObserverTests]) -> Decision:
    variants, p = [own.variant for own in tests], {}
    aic = np.stack([own.aic() for own in tests], 1)
    for aspect in (SENSITIVITY, BIAS):
        df = tests[0].df(aspect)
        p[aspect] = np.stack([own.p_value(aspect, df * (aspect in own.variant.changes)) for own in tests], 1)
    return Decision(variants, aic, p)


def decide_for_groups(tests: list[GroupTests]) -> Decision:
    variants = [own.variant for own in tests]
    aic = np.stack([own.aic for own in tests], 1)
    used = {aspect: tests[0].determined(aspect) for aspect in (SENSITIVITY, BIAS)}
    each = {aspect: np.full((len(aic), own.shape[1], len(tests)), np.nan) for aspect, own in used.items()}
    for i, own in enumerate(tracked(tests, len(tests), "Testing variants")):
        for aspect in own.variant.changes:
            each[aspect][..., i] = own.p_values(aspect, used[aspect])
    p = {aspect: np.fmin.reduce(values, 1) for aspect, values in each.items()}
    return Decision(variants, aic, p, each, used)
