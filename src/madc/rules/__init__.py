"""Decision rules: from means and criteria to response probabilities and their derivatives."""
