"""Files as people save them, where no model says what the columns hold."""

import bz2
import gzip
import lzma
import os
import re
import resource
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from leakaudit import InputError, anonymize, audit_table
from leakaudit.io import delimited
from leakaudit.tables.sources.memory import load
from tests.tables.synthetic import finding, patients, values
from tests.tables.workbooks import cells_of, workbook

TABLE = patients(60).assign(
    weight=np.append(np.nan, np.arange(59) * 0.7 + 50).round(1),
    pay=np.arange(60) * 731.25 + 900,
    town=["Zürich", "NA", 'St. "G", Ost'] * 20,
)
CLEAN = TABLE.to_csv(index=False)
FAR = '<row r="1048576"><c r="XFD1048576"{}</row>'
ADULT = [
    "age",
    "workclass",
    "fnlwgt",
    "education",
    "education-num",
    "marital-status",
    "occupation",
    "relationship",
    "race",
    "sex",
    "capital-gain",
    "capital-loss",
    "hours-per-week",
    "native-country",
    "income",
]


def saved(folder, content, name="rows.csv"):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def read(table, columns=tuple(TABLE), names=None):
    source = load(table, columns, names)
    coded = {name: source.coded(name) for name in columns}
    return pd.DataFrame({name: c.domain.decode(c.codes) for name, c in coded.items()})


def dated(spelling):
    return TABLE.to_csv(index=False, date_format=spelling)


SAME = {
    "crlf-bom.csv": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "cr.csv": CLEAN.replace("\n", "\r"),
    "utf-16.txt": TABLE.to_csv(index=False, sep="\t").encode("utf-16"),
    "windows.csv": CLEAN.encode("cp1252"),
    "decomposed.csv": CLEAN.replace("ü", "u\N{COMBINING DIAERESIS}"),
    "decimal-commas.csv": "sep=;\n" + TABLE.to_csv(index=False, sep=";", decimal=","),
    "thousands.csv": TABLE.assign(pay=TABLE["pay"].map("{:,}".format)).to_csv(index=False),
    "bars.csv": TABLE.to_csv(index=False, sep="|", na_rep="?"),
    "padded.csv": TABLE.to_csv(index=False, sep=";").replace(";", "; ").replace("\n", "  \n"),
    "title.csv": "Patients, by age\nExported,2024\n\n" + CLEAN.replace("\n", "\n\n,,,,,,,\n", 3),
    "reordered.csv": TABLE.iloc[:, ::-1].rename(columns=str.upper).to_csv(na_rep="n/a"),
    "joined.csv": TABLE[:20].to_csv(index=False) + TABLE[20:].to_csv(index=False),
    "trailing.csv": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "day-first.csv": dated("%d/%m/%Y"),
    "month-first.csv": dated("%m/%d/%Y"),
    "dots.csv": dated("%d.%m.%Y"),
    "month-names.csv": dated("%B %d, %Y"),
    "midnight.csv": dated("%Y/%m/%d 12:00 AM"),
    "a.csv.gz": gzip.compress(CLEAN.encode()),
    "a.csv.bz2": bz2.compress(CLEAN.encode()),
    "a.csv.xz": lzma.compress(CLEAN.encode()),
    "a.parquet": TABLE.to_parquet(),
    "a.xlsx": workbook([["Read me"]], [[], [], ["Patients"], [], *cells_of(TABLE)], merged="A3:C4"),
    "formatted-to-the-end.xlsx": workbook([*cells_of(TABLE), FAR.format(' s="0"/>')]),
}


@pytest.mark.parametrize("name", SAME)
def test_the_same_table_however_it_is_saved(tmp_path, name):
    pd.testing.assert_frame_equal(read(saved(tmp_path, SAME[name], name)), read(TABLE))


def test_a_file_without_a_header(tmp_path):
    path = saved(tmp_path, CLEAN.partition("\n")[2])
    pd.testing.assert_frame_equal(read(path, names=list(TABLE)), read(TABLE))


@pytest.mark.parametrize("block", [7, 64, 1000])
def test_quoted_lines_may_span_blocks(tmp_path, monkeypatch, block):
    table = pd.DataFrame({"n": range(300), "note": ['a\n\n"b",\nc', "plain", "5,6\n7"] * 100})
    monkeypatch.setattr(delimited, "BLOCK", block)
    path = saved(tmp_path, table.to_csv(index=False))
    pd.testing.assert_frame_equal(read(path, list(table)), read(table, list(table)))


UNCLEAR = {
    "No line names the column": CLEAN.partition("\n")[2],
    "Row 61 has 2 cell": CLEAN + "40,F\n",
    "Row 61 opens a quote": CLEAN + '40,F,1,2000-01-01,flu,1,1,"Bern\n',
    "Row 61 starts like a row of totals": CLEAN + "Total,,,,,,99,\n",
    "Row 1 has a word above the numbers of column 1, like a row of units": CLEAN.replace(
        "\n", "\nyears,,,,,kg,,\n", 1
    ),
    "only dashes": CLEAN.replace("\n", "\n-,,,,,-,-,\n", 1),
    "Row 1 .* 'town'.* Save it as UTF-8": CLEAN.replace("Zürich", "Москва").encode("cp1251"),
    "Row 61 has an unclear cell in the numeric column 'weight'": CLEAN
    + "40,F,1,2000-01-01,flu,81 kg,1,Bern\n",
    "Row 1 has a cell of the form 99/99/99 in .* lacks its century": dated("%d/%m/%y"),
    "form 99/99/9999 in .* day and month could be swapped": dated("%m/01/%Y"),
    "Row 61 .* form 9,999 in the numeric column 'age'": CLEAN
    + '"1,234",F,1,2000-01-01,flu,81,1,Bern\n',
}


@pytest.mark.parametrize("message", UNCLEAR)
def test_an_unclear_file_gets_a_message(tmp_path, message):
    with pytest.raises(InputError, match=message) as error:
        anonymize(saved(tmp_path, UNCLEAR[message]), quasi=list(TABLE))
    said = str(error.value).removeprefix(str(tmp_path))
    assert not re.search("Total|years|kg|Ìîñêâà|1,234|[0-8]/|/[0-8]|flu", said)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [("Ann,41\nBo,52", "a number or date"), ("Ann,flu\nBo,flu", "a value that comes again")],
)
def test_a_record_in_place_of_the_header_is_not_quoted(tmp_path, rows, cause):
    with pytest.raises(InputError, match=f"Line 1 .* since column 2 has {cause}") as error:
        audit_table(saved(tmp_path, rows))
    assert not re.search("Ann|41|flu", str(error.value).removeprefix(str(tmp_path)))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv.gz", SAME["a.csv.gz"][:-30], "Give a whole"),
        ("a.csv.gz", CLEAN, "Not a gzipped file"),
        ("a.xlsx", SAME["a.xlsx"][:-30], "can't be opened as a workbook"),
        ("a.xlsx", workbook(cells_of(TABLE), cells_of(TABLE)), "any of the sheets"),
        ("a.xlsx", workbook([[], [], *cells_of(TABLE)], merged="B4:B5"), "rows 4 to 5"),
        ("a.parquet", CLEAN, "Give a whole"),
        ("a.csv", SAME["a.xlsx"], "not a text file"),
        ("a.sav", CLEAN, "Save it as CSV"),
    ],
    ids=lambda _: "",
)
def test_a_damaged_or_misnamed_file_gets_a_message(tmp_path, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        audit_table(saved(tmp_path, content, name), quasi="age")


def test_an_audit_says_what_it_left_as_text_or_did_not_see(tmp_path):
    report = audit_table(saved(tmp_path, dated("%m/01/%Y")), quasi="born")
    assert "born was read as text" in finding(report, "table.reading").detail
    report = audit_table(saved(tmp_path, SAME["a.xlsx"], "a.xlsx"), quasi="sex")
    assert finding(report, "table.other_sheets").status == "inconclusive"


@pytest.mark.parametrize(("name", "high"), [("adult.data", 7841), ("adult.test", 3846)])
def test_raw_adult(data_folder, name, high):
    path = data_folder / "adult" / name
    table = read(path, ADULT, ADULT)
    plain = {"names": ADULT, "skipinitialspace": True, "comment": "|", "na_values": "?"}
    pd.testing.assert_frame_equal(table, pd.read_csv(path, **plain).astype(table.dtypes))
    assert table["income"].str.startswith(">").sum() == high
    with pytest.raises(InputError, match="looks like a record"):
        audit_table(path)


def test_the_warfarin_export(data_folder):
    path, quasi = data_folder / "warfarin.csv.gz", ["Gender", "Age", "Height (cm)", "Weight (kg)"]
    plain = pd.read_csv(path).dropna(how="all")
    found = values(audit_table(path, quasi=quasi))
    assert (found["people"], found["classes"]) == (5700, len(plain.drop_duplicates(quasi)))
    dose = "Therapeutic Dose of Warfarin"
    release = anonymize(path, quasi=quasi, keep=dose, trade_off=[])
    assert sorted(release.table[dose].dropna()) == sorted(plain[dose].dropna())
    assert len(release.dropped) == 63 - 5


def oversized(folder):
    """Each would need gigabytes if it were loaded."""
    rng = np.random.default_rng(0)
    lines = b"".join(b"%d,%s\n" % (n, b"a" * 900) for n in rng.integers(10**6, size=2**13))
    header, long_text = gzip.compress(b"x,y\n"), rng.bytes(16_000).hex()
    with saved(folder, "x,y\n", "plain.csv").open("ab") as file:
        file.truncate(2**31)
    repeated = pa.DictionaryArray.from_arrays(np.zeros(10**6, np.int32), [long_text])
    parquet.write_table(pa.table({"x": repeated}), folder / "long.parquet", store_schema=False)
    files = {
        "zeros.csv.gz": (header + gzip.compress(b"0,0\n" * 2**21) * 500, "200 times its size"),
        "zeros.csv.xz": (lzma.compress(b"x,y\n" * 2**21, preset=0) * 500, "200 times its size"),
        "large.csv.gz": (header + gzip.compress(lines, 1) * 600, "more than 1 GiB of text"),
        "line.csv": ("x,y\n1," + "a" * 2**25, "line of more than 16 MiB"),
        "wide.csv": ("x" + ",y" * 60_000 + "\n1", "more than 50,000 columns"),
        "far.xlsx": (workbook([["x"], FAR.format("><v>1</v></c>")]), "stray cells"),
        "long.xlsx": (workbook([["x"], *[[long_text] * 20] * 5000]), "more than 1 GiB of text"),
        "packed.xlsx": (workbook([["x"], " " * 2**26]), "200 times its size"),
    }
    for name, (content, _) in files.items():
        saved(folder, content, name)
    messages = {name: message for name, (_, message) in files.items()}
    return messages | {"plain.csv": "more than 1 GiB of text", "long.parquet": "or 4 GiB"}


READ_EACH = """
import pathlib, sys
from leakaudit.io.cells import Column
from leakaudit.io.tables import InputError, read_table
for name in sys.argv[1:]:
    try:
        print(len(read_table(pathlib.Path(name), {"x": Column()})))
    except InputError as refusal:
        print(refusal)
"""


def test_files_past_the_limits_are_refused_under_a_memory_cap(tmp_path):
    messages = oversized(tmp_path)
    refusals = subprocess.check_output(
        [sys.executable, "-c", READ_EACH, *messages],
        cwd=tmp_path,
        env=os.environ | {"OMP_NUM_THREADS": "1", "ARROW_DEFAULT_MEMORY_POOL": "system"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2**29, 2**29)),
        text=True,
    )
    for (name, message), refusal in zip(messages.items(), refusals.splitlines(), strict=True):
        assert refusal.startswith(name)
        assert message in refusal
