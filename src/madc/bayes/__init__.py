"""Priors, partial pooling, samplers and posteriors."""
