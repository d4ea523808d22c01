"""Gauss-Legendre panels for the integrals of a race."""

import math

import numpy as np

from madc.compiled import Pointer, inlined
from madc.rules.noise import ABOVE, PANEL

# 31 nodes leave the last of 32 vector lanes free for the point t = 0, which gives NoGo at no cost.
LANES = 32
_nodes, _weights = np.polynomial.legendre.leggauss(LANES - 1)
NODES = np.append((_nodes + 1) / 2, 0.0)
WEIGHTS = np.append(_weights / 2, 0.0)


@inlined
def scale_of(scale: Pointer | None, k: int) -> float:
    if scale is None:
        return 1.0
    return scale[k]


@inlined
def widest_panel(start: float, a: Pointer, scale: Pointer | None, m: int, noise: int) -> float:
    """How wide a panel from `start` can be and still be right to about 1e-11.

    The narrowest channel that still varies sets the unit. Channels whose rise lies in the panel sharpen
    the integrand between them; the constants were fitted to the errors of 1 to 64 equal channels.
    """
    narrowest, crowd = math.inf, 0.0
    for k in range(m):
        ahead = a[k] - start / scale_of(scale, k)
        if ahead > -ABOVE[noise]:
            narrowest = min(narrowest, scale_of(scale, k))
        crowd += min(max(0.45 + 0.22 * ahead, 0.03), 1.0)
    return narrowest * PANEL[noise] * (0.19 + 0.8 / math.sqrt(max(crowd, 0.4)))
