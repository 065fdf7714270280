"""`compare`: fits of the same data, ranked by their evidence."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fastvb.errors import DataError, ModelError
from fastvb.io.csv_output import write_csv
from fastvb.io.outputs import PathLike
from fastvb.methods import DEFAULT_METHOD
from fastvb.model.specification import observed_signals
from fastvb.results.fits import Fits, load
from fastvb.results.tables import labelled_frame
from fastvb.status import Status
from fastvb.studies.cross_validation import cross_validated

if TYPE_CHECKING:
    import pandas as pd

_SHARED = (
    "A group's evidence is divided among its sequences, so only totals compare exactly. For a "
    "standard error over subjects or sessions, use --hold-out."
)


@dataclass(frozen=True, eq=False)
class Comparison:
    """`overall` has a row a fit, the best first; `sequences` has a row a sequence."""

    overall: "pd.DataFrame"
    sequences: "pd.DataFrame"
    cautions: tuple[str, ...]
    _inputs: tuple[Path, ...]

    def save(self, path: PathLike) -> None:
        """Write `sequences` as CSV."""
        write_csv([self.sequences], path, self._inputs, ("sequence", "best", "margin"))

    def __repr__(self) -> str:
        formats: Any = {"probability": "{:.3g}".format, "wins": "{:,.10g}".format}
        table = self.overall.round({"wins": 1}).to_string(
            index=False, float_format="{:,.2f}".format, formatters=formats, na_rep=""
        )
        return "\n\n".join([table, *self.cautions])


def compare(
    *fits: Any, hold_out: str | None = None, folds: int | None = None, threads: int | None = None
) -> Comparison:
    """Rank fits of the same data by the same method, overall and for each sequence.

    fits: Fits or the paths of saved ones; one list of them; or one mapping from names to them.
    hold_out: labels such as "subject" or "subject,block". Those units are dealt into `folds` (5),
        and each is predicted from the other folds, on `threads` cores.
    """
    if hold_out is None and folds is not None:
        raise ModelError("folds is for cross-validation; name its units with --hold-out.")
    is_collection = len(fits) == 1 and isinstance(fits[0], Mapping | list | tuple)
    named = _named(fits[0] if is_collection else fits)
    paths = {name: Path(each) for name, each in named.items() if not isinstance(each, Fits)}
    with ExitStack() as stack:
        opened = named | {name: stack.enter_context(load(path)) for name, path in paths.items()}
        _check_comparable(opened)
        evidence = np.column_stack([each.arrays["log_evidence"][:] for each in opened.values()])
        sound = np.isfinite(evidence).all(axis=1)
        if not sound.any():
            raise DataError("Every sequence has a failed fit; see `fastvb summary` for each file.")
        overall = _overall(opened, evidence, sound)
        method = next(iter(opened.values())).settings.fitter
        cautions = [method.caution] if method.caution else []
        if any(each.settings.group_labels for each in opened.values()):
            overall["difference_se"] = np.nan
            cautions.append(_SHARED)
        if hold_out is not None:
            scores = cross_validated(opened, hold_out, folds, threads)
            overall = overall.join(scores, on="fit")
        if not sound.all():
            cautions.append(
                f"{np.count_nonzero(~sound):,} of {len(sound):,} sequences have a failed fit, and "
                "are left out of every total."
            )
        inputs = (*paths.values(), *(p for each in opened.values() for p in each.contents.inputs))
        return Comparison(overall, _sequences(opened, evidence, sound), tuple(cautions), inputs)


def shared_wins(evidence: NDArray[np.float64]) -> NDArray[np.float64]:
    """How many rows each column leads. Ties are shared; a row with a failed fit has no winner."""
    evidence = evidence[np.isfinite(evidence).all(axis=1)]
    leads = evidence == evidence.max(axis=1, keepdims=True)
    return (leads / leads.sum(axis=1, keepdims=True)).sum(axis=0)


def _named(fits: Mapping[str, Any] | Sequence[Any]) -> dict[str, Any]:
    items = list(fits.values() if isinstance(fits, Mapping) else fits)
    if len(items) < 2:
        raise DataError("A comparison needs at least two fits.")
    for each in items:
        if not isinstance(each, Fits | str | os.PathLike):
            raise DataError(f"Cannot compare a {type(each).__name__}; give Fits or their paths.")
    names = [f"fit {n}" if isinstance(each, Fits) else str(each) for n, each in enumerate(items)]
    if isinstance(fits, Mapping):
        names = list(map(str, fits))
    for name in names:
        if names.count(name) > 1:
            raise DataError(f"{name} is given twice; name each fit once.")
    return dict(zip(names, items, strict=True))


def _check_comparable(fits: Mapping[str, Fits]) -> None:
    (base, first), *others = fits.items()
    digest = _observations(first)
    for name, other in others:
        if other.settings.method != first.settings.method:
            raise DataError(
                f"{base} was fitted by {first.settings.method} and {name} by "
                f"{other.settings.method}, whose evidences are not comparable. Use one --method."
            )
        odd = observed_signals(first.model) ^ observed_signals(other.model)
        if odd:
            raise DataError(
                f"{base} and {name} do not observe the signal {min(each[0] for each in odd)!r} "
                "alike, so their evidences are of different data. Give both the same signals and "
                "deadlines; slope = 0 makes a signal say nothing about the state."
            )
        if _observations(other) != digest:
            sizes = [f"{len(f):,} sequences and {f.offsets[-1]:,} trials" for f in (first, other)]
            how = " against ".join(sizes)
            if sizes[0] == sizes[1]:
                how = "their choices, order, correct choices or signals differ"
            raise DataError(
                f"{base} and {name} are fits of different data ({how}). Fit the same input with "
                "the same options, changing only the model."
            )
    for name, each in fits.items():
        if "log_evidence" not in each.arrays:
            raise DataError(f"{name} holds no evidence; fit it with --method {DEFAULT_METHOD}.")


def _observations(fits: Fits) -> str:
    """A digest of what the evidence is the probability of. Covariates are only conditioned on."""
    signals = sorted(each.name for each in fits.model.signals)
    return replace(fits.contents.source, modelled=tuple(signals)).digest()


def _error_of_sum(fits: Fits, counted: NDArray[np.bool_]) -> float:
    """Groups with equal data got equal draws, so their errors add up. Others' add in squares."""
    if "log_evidence_error" not in fits.arrays:
        return np.nan
    group = fits.arrays["group"][:] if "group" in fits.arrays else np.arange(len(fits))
    evidence, error = (
        fits.arrays[path][:][counted] for path in ("log_evidence", "log_evidence_error")
    )
    errors = np.sqrt(np.bincount(group[counted], error**2))
    alike = np.unique(np.bincount(group[counted], evidence) + 1j * errors, return_inverse=True)[1]
    return float(np.linalg.norm(np.bincount(alike, errors)))


def _overall(
    fits: Mapping[str, Fits], evidence: NDArray[np.float64], sound: NDArray[np.bool_]
) -> "pd.DataFrame":
    import pandas as pd
    from scipy.special import softmax

    usable = evidence[sound]
    totals = usable.sum(axis=0)
    differences = usable - usable[:, [totals.argmax()]]
    table = pd.DataFrame(
        {
            "fit": list(fits),
            "log_evidence": totals,
            "mcse": [_error_of_sum(each, sound) for each in fits.values()],
            "difference": totals - totals.max(),
            "difference_se": pd.DataFrame(differences).std() * np.sqrt(len(usable)),
            "probability": softmax(totals),
            "wins": shared_wins(usable),
            "flagged": [
                len(each) - each.status_counts().get(Status.OK, 0) for each in fits.values()
            ],
            "failed": np.count_nonzero(~np.isfinite(evidence), axis=0),
        }
    )
    return table.sort_values("log_evidence", ascending=False, kind="stable", ignore_index=True)


def _sequences(
    fits: Mapping[str, Fits], evidence: NDArray[np.float64], sound: NDArray[np.bool_]
) -> "pd.DataFrame":
    ordered = np.sort(evidence, axis=1)
    margin = np.where(sound, ordered[:, -1] - ordered[:, -2], np.nan)
    columns = {
        "best": np.where(margin > 0, np.array(list(fits), object)[evidence.argmax(axis=1)], None),
        "margin": margin,
        "flagged": np.any([each.arrays["status"][:] != Status.OK for each in fits.values()], 0),
        **{f"log_evidence_{name}": each for name, each in zip(fits, evidence.T, strict=True)},
    }
    first = next(iter(fits.values()))
    index = np.arange(len(evidence))
    return labelled_frame({"sequence": index}, first.contents.labels(index).items(), columns)
