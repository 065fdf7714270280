"""`Recovery`: what a study returns."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from fastvb.errors import ModelError, one_of, whole_number

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Recovery:
    """A study's tables, as in the CSV files of the same names. One that has no rows is empty."""

    recovery: "pd.DataFrame"
    calibration: "pd.DataFrame"
    model_recovery: "pd.DataFrame"

    def overview(self) -> "pd.DataFrame":
        """A row a cell and method: how well the curves come back, and the rank checks' verdict."""
        rows = self.recovery[self.recovery["quantity"] == "probability"]
        table = rows.loc[:, :"method"].join(rows[["rmse", "coverage", "flagged", "failed"]])
        table = table.rename(columns={name: f"probability_{name}" for name in ("rmse", "coverage")})
        table["rank_checks"] = list(map(self._verdict, table["cell"], table["method"]))
        return table.reset_index(drop=True)

    @cached_property
    def _verdicts(self) -> "dict[Any, pd.Series]":
        """The rank checks', by cell and method."""
        if not len(self.calibration):
            return {}
        return dict(iter(self.calibration.groupby(["cell", "method"])["verdict"]))

    def _verdict(self, cell: int, method: str) -> str:
        verdicts = self._verdicts.get((cell, method))
        if verdicts is None:
            return "not run"
        failed = (verdicts == "fail").sum()
        return f"fail ({failed} of {len(verdicts)})" if failed else "pass"

    def matrix(
        self, kind: str = "confusion", cell: int = 0, method: str | None = None
    ) -> "pd.DataFrame":
        """A row a generating model and a column a selected one.

        kind: "confusion", P(selected | generating), or "inversion", P(generating | selected).
        """
        rows = self.model_recovery
        if not len(rows):
            raise ModelError("The study has no candidates, so there is no model recovery.")
        method = one_of("method", method or rows["method"].iloc[0], rows["method"].unique())
        rows = rows[rows["cell"] == whole_number("cell", cell, 0, rows["cell"].max())]
        rows = rows[rows["method"] == method]
        one_of("kind", kind, ("confusion", "inversion"))
        names = rows["selected"].unique()
        return rows.pivot(index="generating", columns="selected", values=kind).loc[names, names]

    def __repr__(self) -> str:
        return self.overview().to_string(index=False, float_format="{:.3g}".format)
