"""Excel workbooks. Cells become the text that a clean CSV file would have."""

import zipfile
from itertools import islice
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum

from leakaudit.errors import InputError, listing
from leakaudit.io.batches import Cells, batches_of
from leakaudit.io.header import ROWS_SEEN, Layout
from leakaudit.io.workbook_size import check_workbook


def open_workbook(path: Path, layout: Layout) -> Cells:
    try:
        check_workbook(path)
        with CalamineWorkbook.from_path(path) as book:
            sheets = [
                book.get_sheet_by_name(sheet.name, load_merged_cells=True)
                for sheet in book.sheets_metadata
                if sheet.typ == SheetTypeEnum.WorkSheet
            ]
    except (CalamineError, zipfile.BadZipFile, NotImplementedError, RuntimeError) as problem:
        raise InputError(
            f"It can't be opened as a workbook ({problem}). Save it again, without a password."
        ) from None
    sheets = [sheet for sheet in sheets if sheet.height]
    heads = {sheet: list(islice(_rows(sheet), ROWS_SEEN)) for sheet in sheets}
    named = {sheet: layout.match_score(head)[0] for sheet, head in heads.items()}
    best = [sheet for sheet in sheets if named[sheet] == max(named.values())]
    if len(best) > 1 and (named[best[0]] or layout.names or not layout.wanted):
        raise InputError(
            f"The table could be any of the sheets {listing(sheet.name for sheet in best)}. Save"
            " the right one as a file of its own."
        )
    names, above = layout.header(heads[best[0]] if best else [])
    # Only the first of merged cells holds the value, so the others would read as missing.
    for (top, _), (bottom, _) in best[0].merged_cell_ranges or ():
        if above <= top < bottom:
            raise InputError(
                f"A cell is merged across the sheet's rows {top + 1} to {bottom + 1}. Unmerge it,"
                " and give each row its value."
            )
    batches = batches_of(islice(_rows(best[0]), above, None), len(names))
    return Cells(names, batches, other_sheets=len(sheets) - 1)


def _rows(sheet: CalamineSheet) -> Any:
    return (
        [cell if type(cell) is str else _text(cell) for cell in row] for row in sheet.iter_rows()
    )


def _text(cell: object) -> str:
    if isinstance(cell, float):
        # Excel shows 15 digits, and its sums differ beyond them.
        return f"{cell:.15g}" if cell % 1 else f"{cell:.0f}"
    return str(cell)
