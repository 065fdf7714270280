"""The benchmark: fastvb beside its peers, on the same data and the same core.

    python -m bench.run [SECTION...] [--quick] [-o RESULTS.json]

headline  the speed targets
peers     error against time for every peer; the plot goes beside the JSON file
breadth   every feature and many shapes, with peak memory
large     the separate benchmarks of reading, streaming, studies and cohorts

Run it on an idle machine. `pip install ".[bench]"` brings the peers; a missing one is skipped.
Only ratios from one run count. bench/compare.py compares two result files.
"""

import argparse
import importlib
from pathlib import Path

from bench.contest import Suite
from bench.records import Results, machine

SECTIONS = {"headline": "headline", "peers": "frontier", "breadth": "breadth", "large": "large"}
QUICK_SCALE = 0.15


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sections", nargs="*", metavar="SECTION")
    parser.add_argument("--quick", action="store_true", help="fewer sessions, cases and repeats")
    parser.add_argument("--scale", type=float, help="multiplies the numbers of sessions")
    parser.add_argument("-o", "--output", type=Path, default=Path("benchmark.json"))
    found = parser.parse_args()
    unknown = set(found.sections) - set(SECTIONS)
    if unknown:
        parser.error(f"unknown section: {min(unknown)}")
    if not found.output.parent.is_dir() or found.output.suffix != ".json":
        parser.error("the output must be a .json file in a folder that exists")
    return found


def main() -> None:
    given = arguments()
    scale = given.scale or (QUICK_SCALE if given.quick else 1.0)
    results = Results(machine() | {"quick": given.quick, "scale": scale})
    print(", ".join(f"{key} {value}" for key, value in results.about.items()))
    for name in given.sections or list(SECTIONS)[: 3 if given.quick else None]:
        print(f"\n{name}", flush=True)
        section = importlib.import_module(f"bench.{SECTIONS[name]}")
        records = []
        results.sections[name] = records
        try:
            for record in section.measure(Suite(results, scale, given.quick)):
                records.append(record)
                print(record, flush=True)
        finally:
            results.save(given.output)
        if name == "peers":
            section.plot(records, given.output.with_suffix(".png"))
    print(f"\nWrote {given.output}.")


if __name__ == "__main__":
    main()
