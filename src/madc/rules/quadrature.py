"""Where the integrals of a race are sampled: one tapered grid in the usual case, or else Gauss-Legendre panels."""

import math

import numpy as np

from madc.arrays import Array
from madc.compiled import Pointer, inlined
from madc.lanes import Lanes, anywhere, lanes, sqrt, where
from madc.rules.noise import ABOVE, PANEL

MOST_NODES = 32


def _legendre(order: int) -> Array:
    nodes, weights = np.polynomial.legendre.leggauss(order)
    return np.array([nodes + 1, weights]) / 2


def _tapered(order: int, taper: float) -> Array:
    """Gauss's rule on [0, 1] for what falls off as exp(−taper·x²), after Golub and Welsch (1969)."""
    x, weights = _FINE
    mass = weights * np.exp(-taper * x * x)
    basis = np.sqrt(mass / mass.sum())[None]
    for _ in range(order - 1):
        following = x * basis[-1]
        for _ in range(2):  # the second round removes the first's rounding error
            following -= basis @ following @ basis
        basis = np.vstack([basis, following / np.linalg.norm(following)])
    nodes, vectors = np.linalg.eigh(basis * x @ basis.T)
    return np.array([nodes, vectors[0] ** 2 * mass.sum() * np.exp(taper * nodes * nodes)])


# Above its criterion, a Gaussian race tapers off as a Gaussian does, and a rule made for that needs half the nodes.
# Each of these is right to about 1e-12 on a window of up to so many widest panels, as measured for 1 to 64 channels.
_FINE = _legendre(64)
_TAPERED = ((14, 40, 0.4), (16, 40, 0.57), (18, 40, 0.72), (20, 45, 0.9), (24, 50, 1.05))
_LONGEST = tuple(longest for *_, longest in _TAPERED)
LEGENDRE = len(_TAPERED)

_GRIDS = [*(_tapered(order, taper) for order, taper, _ in _TAPERED), _legendre(MOST_NODES)]
ORDERS = tuple(grid.shape[1] for grid in _GRIDS)
NODES, WEIGHTS = np.stack([np.pad(grid, ((0, 0), (0, MOST_NODES - grid.shape[1]))) for grid in _GRIDS], 1)


@inlined
def tapered_grid(panels: Lanes) -> Lanes:
    """The smallest tapered grid for a window that is so many widest panels long, or else `LEGENDRE`."""
    grid = 0 * panels
    for longest in _LONGEST:
        grid += where(panels > longest, 1.0, 0.0)
    return where(grid >= 0, grid, LEGENDRE)


@inlined
def lay_out(grid: Lanes, start: Lanes, width: Lanes, t: Pointer, weight: Pointer) -> int:
    """Fill in each lane's own grid on a panel. Returns the largest order; past its own, a lane's weights are 0."""
    order = 0
    for number in range(LEGENDRE, -1, -1):
        own = grid == number
        if anywhere(own):
            own_width = where(own, width, 0.0)  # the other lanes add 0, since a masked store is slow without AVX-512
            for j in range(ORDERS[number]):
                t[j] = own_width * NODES[number, j] + (t[j] if order else start)
                weight[j] = own_width * WEIGHTS[number, j] + (weight[j] if order else lanes(0.0))
            order = max(order, ORDERS[number])
    return order


@inlined
def scale_of(scale: Pointer | None, k: int) -> Lanes:
    if scale is None:
        return 1.0
    return scale[k]


@inlined
def widest_panel(start: Lanes, a: Pointer, scale: Pointer | None, m: int, noise: int) -> Lanes:
    """How wide a Gauss-Legendre panel from `start` can be and still be right to about 1e-11.

    The narrowest channel that still varies sets the unit. Channels whose rise lies in the panel sharpen
    the integrand between them; the constants were fitted to the errors of 1 to 64 equal channels.
    """
    narrowest, crowd = math.inf, 0.0
    for k in range(m):
        ahead = a[k] - start / scale_of(scale, k)
        narrowest = where(ahead > -ABOVE[noise], min(narrowest, scale_of(scale, k)), narrowest)
        crowd += min(max(0.45 + 0.22 * ahead, 0.03), 1.0)
    return narrowest * PANEL[noise] * (0.19 + 0.8 / sqrt(max(crowd, 0.4)))
