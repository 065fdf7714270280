"""Excel and OpenDocument workbooks."""

import re
import zipfile
from pathlib import Path
from posixpath import basename
from typing import Any
from xml.etree import ElementTree

from fastvb.errors import DataError, suggest
from fastvb.io.tables.header import from_rows, named_row
from fastvb.io.tables.options import TableOptions
from fastvb.io.tables.table import Table, check_size, matches

LAST_CELL = re.compile(rb'dimension ref="(?:\w+:)?([A-Z]+)(\d+)"')
# A formula with no stored value. One whose value is empty text has the type "str".
BARE_FORMULA = re.compile(
    rb'<c r="([A-Z]+)(\d+)"(?![^>]*t="str")[^>]*><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>'
)
UNCALCULATED = "#FORMULA WITH NO STORED VALUE!"


def read_workbook(path: Path, name: str, options: TableOptions) -> Table:
    from python_calamine import CalamineWorkbook

    uncalculated = _inspect(path, name) if zipfile.is_zipfile(path) else {}
    with CalamineWorkbook.from_path(path) as book:
        sheets = book.sheet_names
        if (asked := options.sheet) is not None:
            numbered = [each for number, each in enumerate(sheets, 1) if str(number) == asked]
            if not (sheets := matches(asked, sheets) or numbered):
                raise DataError(
                    f"{name} has no sheet {asked!r}. {suggest(asked, book.sheet_names)}"
                )
        grids = {sheet: _grid(book, sheet, uncalculated.get(sheet, [])) for sheet in sheets}
    named = {sheet: named_row(rows, options)[0] for sheet, rows in grids.items() if rows}
    best = [sheet for sheet in named if named[sheet] == max(named.values())]
    if len(best) > 1:
        raise DataError(
            f"{name}: the trials could be on any of the sheets {', '.join(best)}. Name one with "
            "--sheet."
        )
    return from_rows(name, grids[best[0]] if best else [], "row", options)


def _grid(book: Any, sheet: str, uncalculated: list[tuple[int, int]]) -> list[list[Any]]:
    """The cells from A1 on, with errors such as #REF! as the text that a CSV file would hold."""
    cells = book.get_sheet_by_name(sheet, load_merged_cells=False)
    rows = cells.to_python(skip_empty_area=False, preserve_errors=True)
    rows = [[getattr(cell, "value", cell) for cell in row] for row in rows]
    for row, column in uncalculated:
        rows += [[] for _ in range(row - len(rows))]
        rows[row - 1] += [""] * (column - len(rows[row - 1]))
        rows[row - 1][column - 1] = UNCALCULATED
    return rows


def _inspect(path: Path, name: str) -> dict[str, list[tuple[int, int]]]:
    """Check the size, and find the formulas that calamine would return as blanks, by sheet.

    Calamine fills in a sheet up to its furthest cell, and aborts if memory runs out.
    """
    with zipfile.ZipFile(path) as archive:
        check_size(name, sum(part.file_size for part in archive.infolist()) // 8)
        bare = {}
        for part in archive.namelist():
            content = archive.read(part)
            if corner := LAST_CELL.search(content, 0, 4096):
                cell = (corner[1] + corner[2]).decode()
                values = _column_number(corner[1]) * int(corner[2])
                check_size(f"{name}, with a sheet that reaches cell {cell},", values)
            if b"<f" in content and (cells := BARE_FORMULA.findall(content)):
                bare[basename(part)] = [(int(row), _column_number(c)) for c, row in cells]
        if not bare:
            return {}
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    by_link = {link.get("Id"): bare.get(basename(link.get("Target", "")), []) for link in links}
    ids = ((sheet, key) for sheet in sheets for key in sheet.attrib if key.endswith("}id"))
    return {sheet.attrib["name"]: by_link[sheet.get(key)] for sheet, key in ids}


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**i for i, letter in enumerate(letters[::-1]))
