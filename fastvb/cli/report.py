"""fastvb report"""

import argparse
from pathlib import Path

from fastvb.reports.dataset_report import report
from fastvb.results.fits import load


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("fits", type=Path, metavar="FITS.h5")
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="REPORT.html")
    parser.add_argument("--by", metavar="COL", help="split by a label, and contrast its values")
    parser.add_argument("--subject", metavar="COL", help="a contrast's unit (default: subject)")
    parser.add_argument("--baseline", metavar="VALUE", help="of --by (default: the first)")
    parser.add_argument("--title", metavar="TEXT")


def run(arguments: argparse.Namespace) -> None:
    with load(arguments.fits) as fits:
        title = arguments.title or f"Learning curves: {arguments.fits.name}"
        report(
            fits,
            arguments.output,
            by=arguments.by,
            subject=arguments.subject,
            baseline=arguments.baseline,
            title=title,
        )
    print(f"Wrote {arguments.output}.")
