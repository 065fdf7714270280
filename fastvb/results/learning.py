"""The questions asked of a learning curve."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fastvb.data import MAX_TRIALS, MISSED
from fastvb.errors import DataError, whole_number
from fastvb.results.draws import blocks_of_draws, drawing_settings
from fastvb.results.selection import Fitted, Indices, Sequences, chosen, read
from fastvb.status import Status

if TYPE_CHECKING:
    import pandas as pd

LEARNED = "learned"
OUTCOMES = "knew from the start", LEARNED, "never learned", "unknown"
UNINFORMED = Status.NO_DATA, Status.FAILED, Status.NOT_RUN


def outcome_counts(fits: Fitted) -> dict[str, int]:
    """How many sequences have each outcome that occurs; none if the correct choice is unknown."""
    if "learning_trial" not in fits.arrays:
        return {}
    words = outcomes(fits.arrays["learning_trial"][:], fits.arrays["status"][:])
    return {each: count for each in OUTCOMES if (count := int(np.count_nonzero(words == each)))}


def outcomes(learning_trial: NDArray[Any], status: NDArray[Any]) -> NDArray[Any]:
    """Each learning trial in words. A sequence without data or estimates has no outcome."""
    blank = np.isin(status, UNINFORMED)
    codes = np.select([blank, learning_trial == 1, learning_trial > 1], [3, 0, 1], 2)
    return np.array(OUTCOMES, object)[codes]


def probability_better(
    fits: Fitted, trial: int, than: int, sequences: Sequences, choice: Any, draws: int
) -> NDArray[np.float64]:
    index = chosen(fits, sequences)
    lengths = np.diff(fits.offsets)[index]
    at = np.array([_place("trial", trial, lengths), _place("than", than, lengths)])
    target = (
        correct_choices(fits, index)
        if choice is None
        else np.full(len(index), _choice(fits, choice))
    )
    valid = (at.min(axis=0) >= 0) & (at.max(axis=0) < lengths)
    shares, done = [], 0
    for block in blocks_of_draws(fits, index, drawing_settings(fits, draws, None)):
        here = slice(done, done := done + len(block.sequences))
        rows = block.offsets[:-1] + at[:, here] * valid[here]
        first, second = (_log_odds(block.log_probability(each), target[here]) for each in rows)
        shares.append(np.heaviside(first - second, 0.0).mean(axis=1))
    return np.where(valid, np.concatenate(shares), np.nan)


def given_up(fits: Fitted, sequences: Sequences, draws: int) -> "pd.DataFrame":
    import pandas as pd

    from fastvb.kernels.paths import CERTAINTY  # numba is slow to import

    index, labels, settings = chosen(fits, sequences), fits.choice_labels, fits.settings
    answers, count = iter(correct_choices(fits, index)), len(labels)
    guess = 1 / count if settings.chance is None else (1 - settings.chance) / (count - 1)
    table: list[tuple[Any, ...]] = []
    for block in blocks_of_draws(fits, index, drawing_settings(fits, draws, None)):
        below = block.log_probability() < np.log(guess)
        observed = read(fits, "choices", block.sequences) != MISSED
        for place, sequence in enumerate(block.sequences):
            start, stop = block.offsets[place : place + 2]
            end = _last(observed[start:stop])
            wrong = np.delete(np.arange(count), next(answers))
            paths = below[start : start + end][..., wrong]
            certain, crossing = _last(paths.mean(axis=1) < CERTAINTY), _last(~paths)
            first = (crossing == crossing.min(axis=1, keepdims=True)) & (crossing < end)
            shares = np.mean(first / first.sum(axis=1, keepdims=True).clip(1), axis=0)
            if not end or np.isnan(block.state[start]).any():
                shares[:] = np.nan
            trials = np.where(certain < end, certain + 1, -1)
            table += [
                (sequence, labels[each], *values)
                for each, *values in zip(wrong, trials, shares, strict=True)
            ]
    return pd.DataFrame(table, columns=["sequence", "choice", "trial", "probability_first"])


def _last(flags: NDArray[Any]) -> Any:
    """The last true row, counted from 1; 0 if there is none."""
    return (flags.T * np.arange(1, len(flags) + 1, dtype=np.int32)).T.max(axis=0, initial=0)


def _log_odds(log_probability: NDArray[Any], target: NDArray[Any]) -> NDArray[Any]:
    """Unlike probabilities, these still differ when both round to 1."""
    own = np.arange(log_probability.shape[-1]) == target[:, None, None]
    with np.errstate(invalid="ignore"):  # a failed fit stays NaN
        others = np.logaddexp.reduce(np.where(own, -np.inf, log_probability), axis=-1)
    return np.where(own, log_probability, 0).sum(axis=-1) - others


def _place(name: str, trial: int, lengths: Indices) -> Indices:
    longest = int(lengths.max())
    if not 1 <= abs(whole_number(name, trial, -MAX_TRIALS, MAX_TRIALS)) <= longest:
        raise DataError(
            f"{name} is {trial}; trials count from 1 to {longest}, or back from -1 for the last."
        )
    return lengths + trial if trial < 0 else np.full(len(lengths), trial - 1)


def correct_choices(fits: Fitted, index: Indices) -> NDArray[Any]:
    if "correct" not in fits.arrays:
        raise DataError(
            "This needs the correct choice. Fit again with --correct, or --chance for 0/1 scores."
        )
    return read(fits, "correct", index)


def _choice(fits: Fitted, choice: Any) -> int:
    labels = fits.choice_labels
    if str(choice) not in labels:
        raise DataError(f"There is no choice {choice!r}; the labels are {', '.join(labels)}.")
    return labels.index(str(choice))
