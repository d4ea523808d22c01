"""Each rule, played out trial by trial from its description. Nothing here uses madc."""

import numpy as np


def decide(rule, evidence, c, options):
    m, margin = evidence.shape[1], evidence - c
    if rule == "weighted":
        margin = margin * options["weights"]
    best, ordered = margin.argmax(1), np.sort(margin, 1)
    if rule in ("detection", "weighted"):
        return np.where(ordered[:, -1] > 0, best, m)
    if rule == "hybrid":
        return np.where((ordered[:, -1] > 0) & (ordered[:, -1] - ordered[:, -2] >= options["doubt"]), best, m)
    if rule == "indecision":
        difference = evidence[:, 0] - evidence[:, 1]
        return np.select([difference > c[0], -difference > c[1]], [0, 1], 2)
    if rule == "discrimination":
        return np.where(((evidence >= -c[::-1]) & (evidence <= c)).all(1), 2, best)
    if rule == "identification":
        return np.array([3, 0, 1, 2])[(margin > 0) @ [1, 2]]
    return {"forced": best}[rule]


def shares(mean, c, n, *, rule="detection", noise="gaussian", lapse_to="uniform", **options):
    random, m = np.random.default_rng(0), len(mean)
    mean = mean + options.get("interaction", 0) * (mean.sum() - mean)
    n_responses = m + {"forced": 0, "identification": 2}.get(rule, 1)
    if rule == "logit":
        response = (np.append(mean - c, 0) + random.gumbel(size=(n, m + 1))).argmax(1)
    else:
        draw, shared = (
            getattr(random, "normal" if noise == "gaussian" else noise),
            options.get("correlation", 0),
        )
        evidence = mean + np.sqrt(1 - shared) * draw(size=(n, m)) + np.sqrt(shared) * draw(size=(n, 1))
        response = decide(rule, evidence, c, options)
    slips = (response < m) & (random.random(n) < options.get("finger", 0))
    response = np.where(slips, (response + random.integers(1, m, n)) % m, response)
    guess = random.integers(n_responses, size=n) if lapse_to == "uniform" else n_responses - 1
    return np.bincount(np.where(random.random(n) < options.get("lapse", 0), guess, response), minlength=n_responses) / n
