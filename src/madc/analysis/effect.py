"""`madc.effect`: did a condition change sensitivity, or only bias?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import comb
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from madc.analysis.bayesian_effect import bayesian_effect
from madc.analysis.conditions import Contrast, contrast_of
from madc.analysis.decisions import Decision, decide_for_groups, decide_for_observers, require_alpha
from madc.analysis.effect_result import Effect, Finding
from madc.analysis.group_tests import GroupTests, Sample
from madc.analysis.observer_tests import MODELS, ObserverTests
from madc.analysis.statistics import akaike_weights
from madc.analysis.variants import BIAS, CENTRED, SENSITIVITY, Variant, variants_of
from madc.arrays import Array
from madc.bayes.sample import Sampling
from madc.data.read import as_dataset
from madc.data.swapped import looks_swapped
from madc.errors import MadcError, require_choice
from madc.fitting.api import checked
from madc.fitting.estimates import Estimates
from madc.fitting.goodness import Goodness, goodness_of_fit
from madc.fitting.identifiability import estimable, require_identified
from madc.fitting.solution import Solution
from madc.fitting.tables import summarise
from madc.model.design import Design
from madc.model.model import Model
from madc.model.quantities import Quantities
from madc.progress import tracked
from madc.seeds import generator

_ASPECTS = {SENSITIVITY: "d", BIAS: "c"}


def effect(
    data: Any,
    model: Model | None = None,
    *,
    condition: str,
    levels: Sequence[Any] | None = None,
    cluster: str | None = None,
    equivalence: float | Mapping[str, float] | None = None,
    robust: bool = True,
    alpha: float = 0.05,
    seed: int = 0,
    bayes: bool | Mapping[str, Any] = False,
) -> Any:
    """Test whether a condition changed sensitivity, bias, or both. With subjects, the tests are across them.

    Parameters
    ----------
    data
        What `madc.read` returned, or a DataFrame or file with the standard columns.
    model
        The model without the condition. By default, the m-ADC model.
    condition
        A column, such as laser or genotype; or cued.
    levels
        The baseline and the other value of the column.
    cluster
        A column that groups subjects, as mouse does recordings. Its values are then the independent units.
    equivalence
        The largest change that would not matter, for both or as {'d': 0.3, 'c': 0.2}. For a curve, 0.2 means a
        gain within a factor of 1.2.
    robust
        Repeat the tests with lapses and under the weighted rule, and claim only what survives.
    alpha
        The level of the tests. Intervals cover 1 − alpha.
    bayes
        True for the posterior of each change and Bayes factors; or options of `sample` to use for them, such as
        {'priors': {'d change': (0, 0.3)}, 'draws': 2000}. `equivalence` is then 0.1 by default.
    """
    model, bounds = checked(model), _bounds(equivalence)
    require_alpha(alpha)
    generator(seed)
    if bayes is not False:
        options: dict[str, Any] = {"seed": seed, **(bayes if isinstance(bayes, Mapping) else {})}
        priors = options.pop("priors", None)
        for name in options:
            require_choice("An option of bayes", name, ["priors", *vars(Sampling())])
        sampling, contrast = Sampling(**options), contrast_of(as_dataset(data), model, condition, levels, cluster)
        return bayesian_effect(contrast, model, robust, bounds, 1 - alpha, priors, sampling)
    contrast = contrast_of(as_dataset(data), model, condition, levels, cluster)
    variants, table = variants_of(model, contrast.table.types, robust), contrast.table
    if contrast.sample is None or contrast.sample.second is None:
        whole = Design(variants[0].terms, np.arange(len(table.types)))
        require_identified(whole, np.bincount(table.row, contrast.counts.sum(1)) > 0)
    question = _Question(contrast, variants, bounds, alpha, seed)
    results = question.one_observer() if contrast.sample is None else question.group(contrast.sample)
    swapped = model.standard is None and looks_swapped(table.types.strengths[table.row], contrast.counts)
    return Effect(
        condition,
        contrast.levels,
        model=model,
        account=contrast.account(model),
        alpha=alpha,
        seed=seed,
        swapped=swapped,
        **results,
    )


def _bounds(equivalence: Any) -> dict[str, float]:
    given = (
        equivalence
        if isinstance(equivalence, Mapping)
        else {}
        if equivalence is None
        else dict.fromkeys("dc", equivalence)
    )
    if not all(
        name in ("d", "c") and isinstance(value, Real) and 0 < float(value) < np.inf for name, value in given.items()
    ):
        raise MadcError(
            f"equivalence is a number above 0, or one each as in {{'d': 0.3, 'c': 0.2}}. Got {equivalence!r}."
        )
    return {aspect: float(given[name]) for aspect, name in _ASPECTS.items() if name in given}


@dataclass(frozen=True, eq=False)
class _Question:
    contrast: Contrast
    variants: list[Variant]
    bounds: dict[str, float]
    alpha: float
    seed: int

    def one_observer(self) -> dict[str, Any]:
        tests = self.contrast.observer_tests(self.variants)
        decision, level = decide_for_observers(tests), 1 - self.alpha
        reported, findings = tests[decision.reported(0)], {}
        for aspect in _ASPECTS:
            usable = decision.testing(aspect, 0)
            estimates = {i: Estimates(tests[i].full, self.variants[i].changes[aspect]) for i in usable}
            shown = estimates[decision.reported(0)]
            determined = ~np.isnan(shown.linked)
            p = np.max([tests[i].p_values_by_alternative(aspect, determined)[0] for i in usable], 0)
            limits = {i: own.linked_limits(level)[:, 0] for i, own in estimates.items()}
            equivalent = None
            if (bound := self._linked_bound(aspect)) is not None:
                roots = [side * tests[i].signed_roots(aspect, side * bound) for i in usable for side in (-1, 1)]
                equivalent = float(special.ndtr(np.max(roots)))
            findings[aspect] = self._finding(aspect, decision, shown.linked[0], limits, p, equivalent)
        centred = self._centred(reported.variant)
        return (
            findings
            | self._shared(decision, [reported])
            | {
                "design": "one observer",
                "centred": centred and _by_alternative(summarise(Estimates(reported.full, centred), level)),
                "goodness": {"all": self._goodness(reported.full, 0, None)},
            }
        )

    def group(self, sample: Sample) -> dict[str, Any]:
        tests = [GroupTests(variant, self.contrast.blocks, sample, (self.seed,)) for variant in self.variants]
        decision, level = decide_for_groups(tests), 1 - self.alpha
        reported, findings, left_out, within = tests[decision.reported(0)], {}, [], sample.second is None
        for aspect in tracked(_ASPECTS, 2, "Estimating changes"):
            used, names = decision.used[aspect], reported.changes(aspect).names
            common = {i: tests[i].common(aspect, used) for i in decision.testing(aspect, 0)}
            shown, equivalent = common[decision.reported(0)], None
            if (bound := self._linked_bound(aspect)) is not None:
                p = [special.stdtr(own.df, (np.abs(own.estimate) - bound) / own.error) for own in common.values()]
                equivalent = float(np.nan_to_num(p, nan=1).max())
            limits = {i: own.limits(level) for i, own in common.items()}
            finding = self._finding(
                aspect, decision, shown.estimate, limits, decision.by_alternative(aspect)[0], equivalent
            )
            n = np.count_nonzero(~np.isnan(sample.by_unit(np.where(used, 0, np.nan))[0]), 1)
            size = np.sqrt(n) if sample.second is None else np.sqrt(n * sample.second.var())
            finding.changes["n"], finding.changes["standardised"] = n, shown.estimate / shown.error / size
            findings[aspect] = finding
            left_out += [(self.contrast.subjects[s], f"{_ASPECTS[aspect]}[{names[q]}]") for s, q in np.argwhere(~used)]

        n_units, centred = int(sample.cluster.max()) + 1, None
        orders = (
            2 ** (n_units - 1)
            if sample.second is None
            else comb(n_units, int(sample.second.sum())) / (1 + (2 * sample.second.sum() == n_units))
        )
        too_few = max(len(finding.changes) for finding in findings.values()) / orders > self.alpha
        if (quantities := self._centred(reported.variant)) is not None:
            shown = reported.common(CENTRED, reported.determined(CENTRED))
            lower, upper = shown.limits(level)
            centred = _by_alternative(
                pd.DataFrame({"estimate": shown.estimate, "lower": lower, "upper": upper}, quantities.names)
            )
        own = [ObserverTests(reported.variant, fit.design, fit.counts) for _, fit in reported.fits] if within else []
        tested = [
            (members[i], self._goodness(fit, i, 99)) for members, fit in reported.fits for i in range(len(members))
        ]
        return (
            findings
            | self._shared(decision, own)
            | {
                "design": "within subjects" if within else "between subjects",
                "centred": centred,
                "goodness": {self.contrast.subjects[subject]: test for subject, test in sorted(tested)},
                "n_units": n_units,
                "unit": next(iter(self.contrast.table.groups)),
                "by_subject": self._by_subject(reported),
                "subject_tests": self._subject_tests() if too_few and within else None,
                "too_few": bool(too_few),
                "left_out": tuple(left_out),
            }
        )

    def _centred(self, variant: Variant) -> Quantities | None:
        return variant.centred if variant.terms.model.decision_rule.by_channel else None

    def _linked_bound(self, aspect: str) -> float | None:
        bound = self.bounds.get(aspect)
        return bound and (float(np.log1p(bound)) if self.variants[0].changes[aspect].logged.any() else bound)

    def _finding(
        self,
        aspect: str,
        decision: Decision,
        estimate: Array,
        limits: dict[int, Array],
        p: Array,
        equivalent: float | None,
    ) -> Finding:
        quantities, p_value = self.variants[0].changes[aspect], float(decision.p_value(aspect)[0])
        # A variant that cannot place a change excludes nothing.
        every = np.array([np.where(np.isnan(own), [[-np.inf], [np.inf]], own) for own in limits.values()])
        lower, upper = limits[decision.reported(0)]
        linked = {
            "estimate": estimate,
            "lower": lower,
            "upper": upper,
            "least": every[:, 0].min(0),
            "most": every[:, 1].max(0),
        }
        changes = pd.DataFrame({name: quantities.natural(values) for name, values in linked.items()}, quantities.names)
        changes.insert(3, "p_value", p)
        ratio = bool(quantities.logged.any())
        return Finding(
            p_value,
            p_value <= self.alpha,
            changes.rename_axis("alternative"),
            ratio,
            self.bounds.get(aspect),
            equivalent,
        )

    def _shared(self, decision: Decision, reported: list[ObserverTests]) -> dict[str, Any]:
        variants = pd.DataFrame(
            {"aic": decision.aic[0], "counts": decision.allowed[0]}
            | {f"{aspect}_p_value": decision.p[aspect][0] for aspect in _ASPECTS},
            pd.Index([variant.name for variant in self.variants], name="variant"),
        )
        models = None
        if reported:
            sums = {
                name: [sum(getattr(block, name)(model).sum() for block in reported) for model in MODELS]
                for name in ("n_parameters", "loglik", "aic")
            }
            models = pd.DataFrame(
                sums | {"weight": akaike_weights(np.array(sums["aic"]))}, pd.Index(MODELS, name="changes")
            )
        return {"variants": variants, "models": models, "reported": self.variants[decision.reported(0)].name}

    def _goodness(self, solution: Solution, table: int, n: int | None) -> Goodness:
        one = solution.take(slice(table, table + 1))
        size = min(estimable(one.design, one.counts).sum(), one.free.sum())
        return goodness_of_fit(one, int(size), n, self.seed)

    def _by_subject(self, tests: GroupTests) -> pd.DataFrame:
        parts = []
        for aspect in _ASPECTS:
            for members, solution in tests.fits:
                table = summarise(Estimates(solution, tests.changes(aspect)), 1 - self.alpha).rename_axis("alternative")
                parts.append(
                    table.reset_index().assign(subject=members.repeat(len(table) // len(members)), aspect=aspect)
                )
        table = pd.concat(parts).sort_values("subject", kind="stable")
        table["subject"] = np.array(self.contrast.subjects, object)[table["subject"]]
        return table.set_index(["subject", "aspect", "alternative"])

    def _subject_tests(self) -> pd.DataFrame:
        designs = [
            {
                m: (design, tables[[i]])
                for members, design, tables in self.contrast.blocks(v.terms)
                for i, m in enumerate(members)
            }
            for v in self.variants
        ]
        rows = []
        for subject in range(len(self.contrast.subjects)):
            decision = decide_for_observers(
                [ObserverTests(v, *own[subject]) for v, own in zip(self.variants, designs, strict=True)]
            )
            rows.append({f"{aspect}_p_value": decision.p_value(aspect)[0] for aspect in _ASPECTS})
        return pd.DataFrame(rows, pd.Index(self.contrast.subjects, name="subject"))


def _by_alternative(table: pd.DataFrame) -> pd.DataFrame:
    return table[["estimate", "lower", "upper"]].rename_axis("alternative")
