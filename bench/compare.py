"""Compare two result files of bench/run.py.

python -m bench.compare OLD.json NEW.json
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

from bench.records import Record, Results

NOTABLE = 0.1  # a relative change in accuracy or memory that is worth showing


def changes(old: Record, new: Record) -> str:
    return ", ".join(
        f"{name} {before:.3g} → {new.details[name]:.3g}"
        for name, before in old.details.items()
        if abs(new.details.get(name, before) - before) > NOTABLE * abs(before)
    )


def lines(old: Results, new: Results) -> Iterator[str]:
    for key in old.about | new.about:
        if old.about.get(key) != new.about.get(key):
            yield f"{key}: {old.about.get(key)} → {new.about.get(key)}"
    for section in old.sections | new.sections:
        before, after = ({r.name: r for r in run.sections.get(section, [])} for run in (old, new))
        yield f"\n{section:66} {'old':>11} {'new':>11} {'new / old':>10}"
        for name in before | after:
            a = before.get(name)
            b = after.get(name)
            amounts = " ".join(f"{each.amount() if each else 'not run':>11}" for each in (a, b))
            ratio = f" {b.value / a.value:10.2f}   {changes(a, b)}" if a and b else ""
            yield f"{name:66} {amounts}{ratio}".rstrip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs=2, type=Path, metavar="RESULTS.json")
    try:
        old, new = map(Results.load, parser.parse_args().files)
    except (OSError, ValueError, TypeError) as error:
        parser.error(f"both must be result files of bench/run.py ({error})")
    print("\n".join(lines(old, new)))


if __name__ == "__main__":
    main()
