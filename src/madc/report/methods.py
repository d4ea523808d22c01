"""A Methods paragraph, ready to adapt for a paper."""

from madc.analysis.effect_result import Effect
from madc.errors import counted, listing
from madc.fitting.fit import Fit
from madc.fitting.fits import Fits
from madc.report.fit_printout import model_title
from madc.version import __version__

CITATION = "Sridharan, Steinmetz, Moore & Knudsen, 2014, Journal of Vision 14(9):16"


def methods(result: Fit | Fits, effect: Effect | None) -> str:
    apart = f", separately for each {listing(result.study.by)}" if result.study.by else ""
    sentences = [
        f"We fitted a multialternative signal detection model ({model_title(result.model)}; {CITATION}) by maximum "
        f"likelihood{apart}, with madc {__version__} and the settings {result.model!r}.",
        *result.account.sentences(),
        "Empty cells were not padded. Intervals are 95% profile-likelihood intervals, and estimates whose maximum lay "
        "at infinity are given by their one-sided bound.",
        (
            "Goodness of fit was judged by the G statistic against up to 2,000 tables simulated from the fit and "
            "refitted (seed 0); below about 40 trials for each parameter, with a correction by a second simulation."
        ),
    ]
    if effect is None:
        return " ".join(sentences)
    change = "gain" if effect.sensitivity.is_ratio else "shift"
    sentences.append(
        f"The effect of {effect.condition} was modelled as a {change} of d and a shift of the criterion c at each "
        "alternative, and each was tested with the other left free."
    )
    if effect.design == "one observer" or effect.subject_tests is not None:
        sentences.append("Tests were likelihood-ratio tests within each observer.")
    else:
        kind = "sign-flip" if effect.design == "within subjects" else "two-sample"
        sentences.append(
            f"Tests were {kind} permutation tests across {counted(effect.n_units, effect.unit)} of each one's "
            "bias-corrected "
            f"score for the change, with Holm's correction across alternatives (seed {effect.seed})."
        )
    if len(effect.variants) > 1:
        sentences.append(
            f"They were repeated with {listing(effect.variants.index[1:])}, and we report the largest p "
            "value among the "
            "variants that fitted the data about as well as the best (within 6 AIC, or containing a main "
            "model that was)."
        )
    return " ".join(sentences)
