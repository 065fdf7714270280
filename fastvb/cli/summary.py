"""fastvb summary"""

import argparse
from pathlib import Path

from fastvb.reports.titles import counted
from fastvb.results.fits import Fits, load
from fastvb.results.learning import outcome_counts
from fastvb.status import STATUS_MEANINGS, Status

SHOWN_ROWS = 10
_SHOWN = (
    *("sequence", "trials", "status_name", "outcome", "log_evidence", "precision_mean"),
    *("learning_trial", "sequence_trial", "row", "choice", "state_mean", "p_correct_mean"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("fits", type=Path, metavar="FITS.h5")
    parser.add_argument("-o", "--output", type=Path, metavar="TABLE.csv")
    parser.add_argument(
        "--by", choices=("sequence", "trial"), default="sequence", help="what a row stands for"
    )


def run(arguments: argparse.Namespace) -> None:
    by_trial = arguments.by == "trial"
    with load(arguments.fits) as fits:
        if arguments.output:
            (fits.save_trials if by_trial else fits.save_summary)(arguments.output)
            print(f"Wrote {arguments.output}.\n{overview(fits)}")
            return
        table = (fits.trials if by_trial else fits.summary)(slice(SHOWN_ROWS)).head(SHOWN_ROWS)
        shown = {*_SHOWN, *fits.labels, *(f"state_mean_{name}" for name in fits.state_labels)}
        table = table[[name for name in table if name in shown]]
        print(f"{overview(fits)}\n\n{table.to_string(index=False, float_format='{:.4g}'.format)}")
        print(f"\n-o TABLE.csv writes every {arguments.by} and every column.")


def overview(fits: Fits) -> str:
    """What was fitted, how many fits are flagged for each reason, and how many learned."""
    flagged = {key: count for key, count in fits.status_counts().items() if key != Status.OK}
    lines = [
        f"{counted(len(fits), 'sequence')}, {fits.offsets[-1]:,} trials, "
        f"{len(fits.choice_labels)} choices, method {fits.settings.method}: "
        f"{sum(flagged.values()):,} flagged."
    ]
    for status, count in flagged.items():
        lines.append(f"  {count:,} {status.name.lower()}: {STATUS_MEANINGS[status]}")
    counts = outcome_counts(fits.contents)
    if counts:
        lines.append(f"Learning: {', '.join(f'{n:,} {words}' for words, n in counts.items())}.")
    return "\n".join(lines)
