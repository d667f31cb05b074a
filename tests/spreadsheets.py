"""Tables saved as workbooks."""

import io
import zipfile

import openpyxl


def typed(cell):
    """What a spreadsheet stores when this is typed."""
    try:
        return float(cell)
    except ValueError:
        return cell or None


def workbook(*tables, edit=lambda sheet: None, xml=(), convert=typed, separator=","):
    """An .xlsx file with a sheet for each table. ``edit`` and ``xml`` change the last sheet."""
    book, saved, changed = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    for table in tables:
        sheet = book.create_sheet(f"tab {len(book.worksheets)}")
        for line in table.splitlines():
            sheet.append([convert(cell) for cell in line.split(separator)])
    edit(sheet)
    book.save(saved)
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(changed, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            part = old.read(name)
            for before, after in xml if name.endswith(f"sheet{len(tables) + 1}.xml") else ():
                assert before in part
                part = part.replace(before, after)
            new.writestr(name, part)
    return changed.getvalue()
