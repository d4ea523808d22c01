"""Sizes past which madc refuses at once, where it would otherwise run out of time or memory."""

ALTERNATIVES = 64
LEVELS = 200  # distinct strengths of one alternative, each with its own d; levels of a factor
PARAMETERS = 2_000
GROUPS = 100_000
TRIALS = 1e9  # in one fit; past this, rounding hides the last digits of the log-likelihood
FILE_BYTES = 4 * 2**30
DESIGN_CELLS = 100_000_000  # trial types x alternatives x coefficients
