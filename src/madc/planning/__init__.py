"""Experiments that are still to be run: simulation, recovery, power and design."""
