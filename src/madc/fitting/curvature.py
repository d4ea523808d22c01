"""Covariances of θ from the curvature of the log-likelihood."""

import numpy as np

from madc.arrays import Array
from madc.fitting.optimiser import evaluate
from madc.fitting.solution import Solution

HUGE_ERROR = 50.0  # a standard error that no finite estimate has, in units of the size of a d
ON_BOUND = 1e-7


def fisher_information(solution: Solution) -> Array:
    likelihood, tables = solution.design.likelihood, np.arange(len(solution))
    return evaluate(likelihood, solution.counts, tables, solution.theta, solution.free)[2]


def pressed_bounds(solution: Solution) -> Array:
    """Tables x bounds: which of the model's bounds each estimate lies on."""
    return solution.design.bounds.values(solution.theta) < ON_BOUND


def covariance(solution: Solution) -> Array:
    """The inverse of the observed information, in the directions that are neither flat nor held by a bound."""
    design, (n_tables, size) = solution.design, solution.theta.shape
    held = np.eye(size) * (1 - solution.free[:, None])
    if design.likelihood.n_bounds:
        normals = design.bounds.gradients(solution.theta) * pressed_bounds(solution)[..., None]
        held = held + normals.transpose(0, 2, 1) @ normals
    information = np.nan_to_num(fisher_information(solution), posinf=0, neginf=0)
    if held.any():
        projection = np.eye(size) - np.linalg.pinv(held, 1e-10, hermitian=True) @ held
        information = projection @ information @ projection
    strengths, directions = np.linalg.eigh(information)
    informed = strengths > HUGE_ERROR**-2 + 1e-14 * strengths[:, -1:]
    errors = informed / np.sqrt(np.where(informed, strengths, 1))
    axes = directions.transpose(0, 2, 1) * errors[..., None]  # one standard error along each direction

    # The gradient is analytic, so differences of it are accurate to about eight digits.
    fraction = 1e-3 / np.maximum(1, errors)[..., None]
    points = solution.theta[:, None, None] + np.stack([axes * fraction, -axes * fraction], 1)
    tables = np.arange(n_tables).repeat(2 * size)
    gradients = evaluate(
        design.likelihood,
        solution.counts,
        tables,
        points.reshape(len(tables), size),
        solution.free,
        jeffreys=solution.penalised,
        information=False,
    )[1].reshape(n_tables, 2, size, size)
    observed = np.nan_to_num((gradients[:, 1] - gradients[:, 0]) / (2 * fraction)) @ axes.transpose(0, 2, 1)
    observed = (observed + observed.transpose(0, 2, 1)) / 2 + np.eye(size) * ~informed[:, None]
    return axes.transpose(0, 2, 1) @ np.linalg.pinv(observed, hermitian=True) @ axes
