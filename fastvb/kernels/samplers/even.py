"""Draws that fill their space more evenly than independent ones: shifted Halton points."""

import numpy as np

from fastvb.kernels.simd.aliases import Floats, LaneArray, Stream
from fastvb.kernels.simd.compiling import kernel
from fastvb.kernels.simd.lanes import as_lanes, where
from fastvb.kernels.simd.streams import uniform, uniform_lanes

_BASES = 2, 3, 5, 7, 11, 13, 17  # with larger ones, a few hundred points are no longer even
_POINTS = 1024


def _radical_inverses(base: int) -> Floats:
    digits = np.arange(_POINTS)[:, None] // base ** np.arange(10) % base
    return digits @ (1.0 / base) ** np.arange(1, 11)


_HALTON = np.array([_radical_inverses(base) for base in _BASES], np.float32)
EVEN_DIMENSIONS = len(_BASES)


@kernel
def even_uniforms(block: int, shifts: Floats, stream: Stream, out: LaneArray) -> None:
    """Overwrite `out` with a sequence's next block. `shifts` (EVEN_DIMENSIONS) belong to it."""
    halton = as_lanes(_HALTON)
    place = block % halton.shape[1]
    for i in range(len(out)):
        if i >= EVEN_DIMENSIONS:
            out[i] = uniform_lanes(stream)
            continue
        if place == 0:
            shifts[i] = uniform(stream)
        shifted = halton[i, place] + shifts[i]
        out[i] = min(max(where(shifted < 1, shifted, shifted - 1), 2.0**-24), 1 - 2.0**-24)
