"""Maximising the likelihood, and saying how well the maximum is known."""
