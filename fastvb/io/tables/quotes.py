"""Telling a cell of several lines from rows that a stray quotation mark has swallowed."""

import re

import numpy as np

from fastvb.errors import DataError
from fastvb.io.tables.cells import Column
from fastvb.io.tables.header import HEAD, Rows, named_row
from fastvb.io.tables.options import TableOptions


class RowShape:
    """What a row of a text file looks like, by its first lines and the rows parsed from them."""

    def __init__(self, lines: list[str], rows: Rows, separator: str, options: TableOptions) -> None:
        self.mark = re.escape(separator)
        self.ragged = options.wide
        widest = max(map(len, rows[:HEAD]))
        self.widths = {len(row) for row in rows[:HEAD] if 2 * len(row) > widest}
        header = lines[named_row(rows, options)[1]]
        spaced = separator != " " and f"{separator} " in header
        # In prose, a space follows a comma.
        self.separators = re.compile(self.mark if spaced else f"{self.mark}(?! )").findall

    def may_hide_in(self, column: Column) -> bool:
        """Whether a cell could hold a row. Few can, which spares reading the file again."""
        fewest = min(self.widths) - 1
        if column.dtype.kind == "S" and column.itemsize > fewest + 1:
            packed = column.tobytes()
            return b"\n" in packed or b"\r" in packed
        cells = set(column) if column.dtype == np.object_ else ()
        broken = (cell for cell in map(str, cells) if "\n" in cell or "\r" in cell)
        return any(len(self.separators(cell)) >= fewest for cell in broken)

    def check_quotes(self, text: str, name: str) -> None:
        """Refuse a quotation of several lines that ends inside a cell, or whose lines are rows.

        Every line of `text` ends in a line feed.
        """
        opening = rf'(?:(?<![^{self.mark}\n])|(?<=[{self.mark}\n] ))"'
        harmless = rf'[^"]++|{opening}(?:[^"\n]++|"")*+"|(?!{opening})"'
        quotation = rf'"(?:[^"]++|"")*+(?P<closed>" *(?![^{self.mark}\n]))?'
        for found in re.finditer(rf"(?:{harmless})*+(?:(?P<cell>{quotation})|\Z)", text):
            if not found["cell"]:
                return
            start = text.rfind("\n", 0, found.start("cell")) + 1
            end = text.find("\n", found.end())
            lines = filter(None, map(str.lstrip, text[start:end].split("\n")))
            like_rows = [len(self.separators(line)) + 1 in self.widths for line in lines]
            crowded = self.ragged and len(self.separators(found["cell"])) > len(like_rows)
            if not found["closed"] or crowded or 2 * sum(like_rows) > len(like_rows):
                line = text.count("\n", 0, start) + 1
                raise DataError(
                    f"{name}, line {line}: a quotation mark is not closed on this line, so the "
                    "rows below would be read as part of one cell. Close it or delete it. If the "
                    "cell does have several lines, save the table as .xlsx."
                )
