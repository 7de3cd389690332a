"""Impurity, as a mass: a group's weight times its entropy. A split's gain is the mass it removes, per row.

The mass of class counts n, with total N, is N log N - sum(n log n), so it can be kept up a class at a time.
"""

import math

import numpy as np

from id3spark.jit import inner

_WHOLE = 4096
_X_LOG_X = np.array([x * math.log2(x) if x else 0.0 for x in range(_WHOLE)])


@inner
def x_log_x(x: float) -> float:
    if x < _WHOLE:
        whole = int(x)
        if x <= 0 or whole == x:
            return _X_LOG_X[max(whole, 0)]
    return x * math.log2(x)


@inner
def mass(counts: np.ndarray, class_weights: np.ndarray, classes: int) -> float:
    total = terms = 0.0
    for k in range(classes):
        weight = counts[k] * class_weights[k]
        total += weight
        terms += x_log_x(weight)
    return x_log_x(total) - terms
