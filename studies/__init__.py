"""Simulation studies of madc's own statistics. The tests run small versions."""
