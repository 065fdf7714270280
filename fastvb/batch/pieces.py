"""Cuts the remaining sequences into pieces that take a set time and fit in memory."""

import numpy as np

from fastvb.io.journal import Ranges
from fastvb.io.layout import Layout

FIRST_TRIALS = 2000  # in a piece, until one has been timed
SEQUENCES_A_THREAD = 6  # threads that share a piece need several each to finish together
MOST_GROWTH = 4  # from one piece to the next, in case the last was an easy one
WORKING_BYTES = 48  # a trial, while it is computed, even if none of it is kept
SHORTEST_SECONDS = 0.01  # below this, handing a piece over costs more than balance gains


class Pieces:
    """Sizes each piece from the last one's speed, which differs a thousandfold between models."""

    def __init__(
        self, layout: Layout, finished: Ranges, seconds: float, most_bytes: int, threads: int = 1
    ) -> None:
        self._offsets = layout.source.offsets
        edges = [0, *(edge for each in finished for edge in each), len(layout.source)]
        self._gaps = [(a, b) for a, b in zip(edges[::2], edges[1::2], strict=True) if a < b]
        self._seconds = seconds
        self._fewest_sequences = SEQUENCES_A_THREAD * threads if threads > 1 else 1
        self._most_trials = most_bytes // max(WORKING_BYTES, layout.bytes_per("trial"))
        self._most_sequences = max(1, most_bytes // max(1, layout.bytes_per("sequence")))
        self._trials = float(FIRST_TRIALS)
        self._fewest_trials = 0.0
        self._trials_left = sum(self.trials(*gap) for gap in self._gaps)

    def __bool__(self) -> bool:
        return bool(self._gaps)

    def trials(self, start: int, stop: int) -> int:
        return int(self._offsets[stop] - self._offsets[start])

    def take(self, workers: int) -> tuple[int, int]:
        """The next piece. They shrink towards the end, so that the workers finish together."""
        start, end = self._gaps[0]
        fair_share = max(self._trials_left / (2 * workers), self._fewest_trials)
        wanted = min(self._trials, fair_share)
        fewest = self.trials(start, min(start + self._fewest_sequences, end))
        trials = int(min(max(wanted, fewest), self._most_trials))
        stop = int(np.searchsorted(self._offsets, self._offsets[start] + trials, "right")) - 1
        stop = min(max(stop, start + 1), start + self._most_sequences, end)
        self._gaps[:1] = [(stop, end)] if stop < end else []
        self._trials_left -= self.trials(start, stop)
        return start, stop

    def record(self, start: int, stop: int, seconds: float) -> None:
        """Learn the speed from a finished piece."""
        trials = self.trials(start, stop)
        rate = trials / max(seconds, 1e-6)
        self._trials = min(rate * self._seconds, max(MOST_GROWTH * trials, self._trials))
        self._fewest_trials = rate * SHORTEST_SECONDS
