"""Array types, and vector normalisation."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Vectors = Mapping[str, Floats]
"""Unit vectors by text. A text that the model cannot read has a vector of zeros."""


def unit(vector: Floats) -> Floats:
    return vector / np.float32(np.linalg.norm(vector) or 1)
