"""The questions asked of a learning curve."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fastvb.data import MAX_TRIALS, MISSED
from fastvb.errors import DataError, whole_number
from fastvb.results.contents import FitContents
from fastvb.results.draws import blocks_of_draws, drawing_settings
from fastvb.results.selection import (
    Indices,
    Selection,
)
from fastvb.settings import CERTAINTY
from fastvb.status import Status

if TYPE_CHECKING:
    import pandas as pd

LEARNED = "learned"
OUTCOMES = ("knew from the start", LEARNED, "never learned", "unknown")
UNINFORMED = (Status.NO_DATA, Status.FAILED, Status.NOT_RUN)
NEVER = -1  # in place of a trial


def outcome_counts(contents: FitContents) -> dict[str, int]:
    """How many sequences have each outcome that occurs; none if the correct choice is unknown."""
    if "learning_trial" not in contents.fields:
        return {}
    words = outcomes(contents.arrays["learning_trial"][:], contents.arrays["status"][:])
    counts = {outcome: int(np.count_nonzero(words == outcome)) for outcome in OUTCOMES}
    return {outcome: count for outcome, count in counts.items() if count}


def outcomes(learning_trial: NDArray[Any], status: NDArray[Any]) -> NDArray[Any]:
    """Each learning trial in words. A sequence without data or estimates has no outcome."""
    knew, learned, never, unknown = range(len(OUTCOMES))
    codes = np.full(len(learning_trial), never)
    codes[learning_trial == 1] = knew
    codes[learning_trial > 1] = learned
    codes[np.isin(status, UNINFORMED)] = unknown
    return np.array(OUTCOMES, object)[codes]


def probability_better(
    contents: FitContents, trial: int, than: int, sequences: Selection, choice: Any, draws: int
) -> NDArray[np.float64]:
    index = contents.chosen(sequences)
    lengths = contents.lengths(index)
    places = np.array([_place("trial", trial, lengths), _place("than", than, lengths)])
    has_both = (places.min(axis=0) >= 0) & (places.max(axis=0) < lengths)
    places[:, ~has_both] = 0  # any row will do, since the answer is dropped
    if choice is None:
        target = contents.correct_choices(index)
    else:
        target = np.full(len(index), _choice_number(contents, choice))
    shares = np.empty(len(index))
    done = 0
    for block in blocks_of_draws(contents, index, drawing_settings(contents, draws, None)):
        here = slice(done, done + len(block.sequences))
        at_trial, at_other = (
            log_odds(block.log_probability(rows), target[here])
            for rows in block.offsets[:-1] + places[:, here]
        )
        shares[here] = np.heaviside(at_trial - at_other, 0.0).mean(axis=1)  # a failed fit stays NaN
        done = here.stop
    return np.where(has_both, shares, np.nan)


def log_odds(logits: NDArray[Any], choice: NDArray[Any]) -> NDArray[Any]:
    """Of one choice a row against all the others, from (rows, draws, choices).

    Unlike probabilities, these keep their order where several would round to 0 or 1.
    """
    rows = np.arange(len(logits))
    others = logits.copy()
    others[rows, :, choice] = -np.inf
    with np.errstate(invalid="ignore"):  # a failed fit stays NaN
        return logits[rows, :, choice] - np.logaddexp.reduce(others, axis=-1)


def given_up(contents: FitContents, sequences: Selection, draws: int) -> "pd.DataFrame":
    import pandas as pd

    index = contents.chosen(sequences)
    labels = contents.choice_labels
    correct = iter(contents.correct_choices(index))
    chance = contents.settings.chance
    wrong_by_chance = 1 / len(labels) if chance is None else (1 - chance) / (len(labels) - 1)
    table = []
    for block in blocks_of_draws(contents, index, drawing_settings(contents, draws, None)):
        below_chance = block.log_probability() < np.log(wrong_by_chance)
        for place, sequence in enumerate(block.sequences):
            rows = block.rows(place)
            last_response = _last_true(block.data.choices[rows] != MISSED)
            wrong = np.delete(np.arange(len(labels)), next(correct))
            trials, shares = _when_given_up(below_chance[rows][:last_response, :, wrong])
            if last_response == 0 or np.isnan(block.state[rows.start]).any():
                shares[:] = np.nan
            for choice, trial, share in zip(wrong, trials, shares, strict=True):
                table.append((sequence, labels[choice], trial, share))
    return pd.DataFrame(table, columns=["sequence", "choice", "trial", "probability_first"])


def _when_given_up(below_chance: NDArray[np.bool_]) -> tuple[NDArray[Any], NDArray[np.float64]]:
    """From (trials, draws, wrong choices): the trial from which each is surely below chance, and
    the share of draws in which it is the first to stay there. Ties are shared."""
    length = len(below_chance)
    last_in_doubt = _last_true(below_chance.mean(axis=1) < CERTAINTY)
    trials = np.where(last_in_doubt < length, last_in_doubt + 1, NEVER)
    last_above = _last_true(~below_chance)
    is_first = (last_above == last_above.min(axis=1, keepdims=True)) & (last_above < length)
    ties = is_first.sum(axis=1, keepdims=True).clip(1)
    return trials, np.mean(is_first / ties, axis=0)


def _last_true(flags: NDArray[np.bool_]) -> Any:
    """The last true row, counted from 1; 0 if there is none."""
    numbers = np.arange(1, len(flags) + 1, dtype=np.int32)
    return np.where(flags.T, numbers, 0).T.max(axis=0, initial=0)


def _place(name: str, trial: int, lengths: Indices) -> Indices:
    """Where a trial lies in each sequence, counted from 0."""
    longest = int(lengths.max())
    if not 1 <= abs(whole_number(name, trial, -MAX_TRIALS, MAX_TRIALS)) <= longest:
        raise DataError(
            f"{name} is {trial}; trials count from 1 to {longest}, or back from -1 for the last."
        )
    return lengths + trial if trial < 0 else np.full(len(lengths), trial - 1)


def _choice_number(contents: FitContents, choice: Any) -> int:
    labels = contents.choice_labels
    if str(choice) not in labels:
        raise DataError(f"There is no choice {choice!r}; the labels are {', '.join(labels)}.")
    return labels.index(str(choice))
