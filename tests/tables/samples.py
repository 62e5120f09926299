"""One small table, in every format."""

import gzip
import io
import zipfile

import openpyxl
import pandas as pd

CSV = 'id,town,price,stock\n1,Zürich,1234.5,3\n2,"Gent, Oost",0.25,\n3,,-7.0,12\n4,Málaga,19.99,0\n'
VALUES = {
    "id": [1, 2, 3, 4],
    "town": ["Zürich", "Gent, Oost", None, "Málaga"],
    "price": [1234.5, 0.25, -7.0, 19.99],
    "stock": [3, None, 12, 0],
}
ROWS = [list(VALUES), *map(list, zip(*VALUES.values(), strict=True))]
ARFF = """% Shops
@RELATION shops
@attribute id integer
@attribute 'town' {Zürich, 'Gent, Oost', Málaga}
@attribute price REAL
@attribute stock numeric
@data
1,Zürich,1234.5,3
2, 'Gent, Oost', 0.25, ? % none counted

3,?,-7.0,12
{0 4, 1 Málaga, 2 19.99}
"""


def listed(series):
    return [None if pd.isna(value) else value for value in series]


def values(table):
    return {name: listed(table.column(name)) for name in table.info.names}


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, contents in members.items():
            archive.writestr(zipfile.ZipInfo(name), contents, zipfile.ZIP_DEFLATED)
    return file.getvalue()


FRAME = pd.DataFrame(VALUES).astype({"stock": "Int64"})
FILES = {
    "csv": CSV.encode(),
    "csv gzip": gzip.compress(CSV.encode(), mtime=0),
    "csv zip": zipped({"shops.csv": CSV, "__MACOSX/._shops.csv": "x"}),
    "parquet": FRAME.to_parquet(),
    "xlsx": workbook(Shops=ROWS),
    "arff": ARFF.encode(),
    "json": FRAME.to_json(orient="records").encode(),
    "json lines": FRAME.to_json(orient="records", lines=True).encode(),
    "json wrapped": FRAME.to_json(orient="table", index=False).encode(),
}
