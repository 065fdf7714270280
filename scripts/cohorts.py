"""Check partial pooling and contrasts by simulation, through `recover`.

    python scripts/cohorts.py [--replicates 1000] [-o FOLDER]

It runs examples/cohort.toml, and exits with 1 unless pooled intervals cover 93 to 97%, pooling
lowers every error, and a 95% contrast excludes a true zero 3 to 7% of the time.
"""

import argparse
import sys
import tomllib
from pathlib import Path

import fastvb

STUDY = Path(__file__).parents[1] / "examples" / "cohort.toml"
COVERAGE = 0.93, 0.97


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--replicates", type=int, default=1000, help="in each of the two designs")
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--threads", type=int)
    parser.add_argument("-o", "--output", type=Path, help="keep the tables and the report here")
    arguments = parser.parse_args()
    study = tomllib.loads(STUDY.read_text("utf-8"))
    study |= {"seed": arguments.seed, "replicates": arguments.replicates}
    rows = fastvb.recover(study, arguments.output, threads=arguments.threads).recovery
    index = ["cohort.conditions", "quantity"]
    table = rows[rows["method"] == "pooled"].set_index(index)[["coverage", "coverage_mcse"]]
    errors = rows.pivot(index=index, columns="method", values="rmse").loc[table.index]
    errors[errors.index.get_level_values("quantity").str.startswith("contrast_")] = float("nan")
    table = table.join(errors[["separate", "shared", "pooled"]].add_prefix("rmse_"))
    worse = errors["pooled"] >= errors[["separate", "shared"]].min(axis=1)
    table["missed"] = worse | ~table["coverage"].between(*COVERAGE)
    print(table.to_string(float_format="{:.3f}".format, na_rep=""))
    print(f"\nFlagged: {rows['flagged'].max():.2%}. A contrast's coverage is that of zero.")
    return int(table["missed"].any())


if __name__ == "__main__":
    sys.exit(main())
