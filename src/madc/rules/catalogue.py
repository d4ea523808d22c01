"""The table of rules, and which options go with which."""

from importlib import import_module

from madc.errors import ModelError, require_choice
from madc.rules import correlated
from madc.rules.noise import NOISES
from madc.rules.rule import BOTH, Rule

RULES: dict[str, Rule] = {
    name: import_module(f"madc.rules.{name}").RULE
    for name in (
        "detection",
        "forced",
        "weighted",
        "indecision",
        "hybrid",
        "discrimination",
        "identification",
        "logit",
    )
}
LAPSE_TARGETS = ("uniform", "nogo")


def choose_rule(name: str, noise: str, lapse_to: str, options: set[str]) -> Rule:
    """The rule called `name`, after checking that the options in use make sense with it."""
    require_choice("rule", name, RULES)
    require_choice("noise", noise, NOISES)
    require_choice("lapse_to", lapse_to, LAPSE_TARGETS)
    rule = RULES[name]
    if noise != "gaussian" and not rule.any_noise:
        raise ModelError(f"The {name} rule has its noise built in, so it cannot take {noise} noise.")
    for option in options & {"doubt", "weights"} - {rule.needs}:
        owner = next(other.name for other in RULES.values() if other.needs == option)
        raise ModelError(f"The {name} rule has no {option}. Use the {owner} rule, or leave {option} out.")
    if "lapse" in options and lapse_to == "nogo" and rule.forced:
        raise ModelError(f"The {name} rule has no NoGo response for lapses to go to. Use uniform lapses.")
    if "finger" in options and BOTH in rule.other_responses:
        raise ModelError("Finger errors swap one key for another, which has no meaning for the answer 'both'.")
    if "correlation" not in options:
        return rule
    if name != correlated.RULE.name or noise != "gaussian":
        reason = "it cancels when channels are compared" if rule.forced else "it is not defined otherwise"
        raise ModelError(f"Correlated noise needs the detection rule and Gaussian noise: {reason}.")
    return correlated.RULE


def check_alternatives(rule: Rule, m: int, options: set[str]) -> None:
    if rule.pair_only and m != 2:
        raise ModelError(f"The {rule.name} rule is defined for two alternatives, and there are {m}.")
    if m == 1 and rule.forced:
        raise ModelError("A forced choice needs at least two alternatives. For Yes/No, use the detection rule.")
    if m == 1 and (between := sorted(options & {"finger", "interaction"})):
        raise ModelError(f"With one alternative there is no other for '{between[0]}' to involve. Leave it out.")
