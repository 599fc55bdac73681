import hashlib
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from leakaudit import InputError, Report, anonymize, audit_linkage, audit_sparse, audit_table
from tests.tables.synthetic import QUASI, patients, ratings, values
from tests.test_cli import run

TABLE = "--quasi age,sex,zip,born --sensitive diagnosis"
SPARSE = "--person user --item film --value stars --time day"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    patients().to_csv("patients.csv", index=False)
    ratings().to_csv("ratings.csv", index=False)
    Path("trees").mkdir()
    Path("trees/my_sex.csv").write_text("F;*\nM;*\n")


@pytest.mark.parametrize(
    ("arguments", "call"),
    [
        (
            f"table patients.csv {TABLE}",
            lambda: audit_table(patients(), quasi=QUASI, sensitive="diagnosis"),
        ),
        (
            f"anonymize patients.csv {TABLE} --l 2 --hierarchies trees --hierarchy age=10,20",
            lambda: (
                anonymize(
                    patients(),
                    quasi=QUASI,
                    sensitive="diagnosis",
                    l=2,
                    hierarchies={"age": [10, 20]},
                ).report
            ),
        ),
        (
            "link patients.csv patients.csv --on age,zip=ZIP",
            lambda: audit_linkage(patients(), patients(), on=["age", "zip"]),
        ),
        (
            f"sparse ratings.csv {SPARSE}",
            lambda: audit_sparse(ratings(), person="user", item="film", value="stars", time="day"),
        ),
    ],
    ids=["table", "anonymize", "link", "sparse"],
)
def test_the_command_equals_the_call(arguments, call, capsys):
    assert run(arguments) == 0
    expected = call()
    assert f"Verdict: {expected.verdict}" in capsys.readouterr().out
    assert values(Report.load("audit")) == values(expected)


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (f"table patients.csv {TABLE} --k 5", 1),
        ("table patients.csv --quasi sex --withheld age,zip,born --k 50", 0),
        ("table patients.csv --quasi sex --k 50", 1),
        ("table patients.csv --quasi height", 2),
        (f"anonymize patients.csv {TABLE} --k 2 --fail-on-leak", 1),
        (f"anonymize patients.csv {TABLE} --l 2 --fail-on-leak", 0),
        (f"anonymize patients.csv {TABLE} --k 601", 2),
        ("link patients.csv patients.csv --on born --fail-on-leak", 1),
        (f"sparse ratings.csv {SPARSE} --max-share 0.5", 1),
    ],
)
def test_exit_status(arguments, status):
    assert run(arguments) == status


MARKS = ("MARKER", "86753", "1877", "73.91")
COLUMNS = "who,town,amount,born,ratio,illness,mail,odd"


def marked():
    """Every cell has one of the marks. Some rows are rare, and `odd` is not all numbers."""
    rng, n = np.random.default_rng(0), 300
    cells = [
        [f"MARKERp{at // 3}" for at in range(n)],
        [f"MARKERt{at}" for at in rng.zipf(2, n).clip(max=30)],
        8675300 + rng.integers(20, size=n),
        pd.Timestamp("1877-01-01") + pd.to_timedelta(rng.integers(300, size=n), "D"),
        [f"73.91{at}" for at in rng.integers(1, 9, n)],
        rng.choice(["MARKERa", "MARKERb", "markerB"], n, p=[0.8, 0.1, 0.1]),
        [f"MARKER{at}@example.org" for at in range(n)],
        ["86753 MARKER", *(8675300 + rng.integers(9, size=n - 1))],
    ]
    return pd.DataFrame(dict(zip(COLUMNS.split(","), cells, strict=True)))


@pytest.mark.parametrize(
    "arguments",
    [
        "table marked.csv",
        f"table bare.csv --names {COLUMNS} --quasi town,odd",
        "table marked.csv --quasi town,amount,born,odd --sensitive illness,ratio --t 0.1"
        " --person who --population marked.csv --sampling-fraction 0.1",
        "table marked.csv --quasi town,amount --sensitive illness --out-of-core",
        "anonymize marked.csv --quasi town,amount,born,ratio --sensitive illness --keep mail,odd",
        "anonymize marked.csv --quasi town,amount --hierarchy town=towns.csv --max-suppression 0.2",
        "link marked.csv marked.csv --on town,amount,born,odd --truth who",
        "sparse marked.csv --person who --item town --value amount --time born",
    ],
)
def test_no_value_appears_outside_private(arguments, capsys):
    marked().to_csv("marked.csv", index=False)
    marked().to_csv("bare.csv", index=False, header=False)
    Path("towns.csv").write_text("".join(f"MARKERt{at};MARKERg{at % 2};*\n" for at in range(31)))
    assert run(arguments) in (0, 1)
    public = [
        path for path in Path("audit").rglob("*") if path.is_file() and "private" not in path.parts
    ]
    assert {path.name for path in public} == {"report.html", "report.json"}
    shown = "".join([*(path.read_text() for path in public), *capsys.readouterr()]).upper()
    # A long figure or a hash can hold the same digits by chance, but not at its start.
    assert not re.search(rf"MARKER|(?<![\w.])({'|'.join(map(re.escape, MARKS))})", shown)
    assert Path("audit/private").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("arguments", "files"),
    [
        (f"table patients.csv {TABLE}", ["patients.csv"]),
        (f"anonymize patients.csv {TABLE} --release r.csv", ["patients.csv", "r.csv"]),
        ("link patients.csv patients.csv --on age", ["patients.csv"]),
        (f"sparse ratings.csv {SPARSE}", ["ratings.csv"]),
    ],
)
def test_hashes_are_private(arguments, files):
    assert run(arguments) == 0
    for name in files:
        digest = hashlib.sha256(Path(name).read_bytes()).hexdigest()
        assert digest in Path("audit/private/digests.txt").read_text()
    assert not re.search("[0-9a-f]{32}", Path("audit/report.json").read_text())


@pytest.mark.parametrize(
    "later", [f"anonymize patients.csv {TABLE} --k 20 --release r.parquet", "table patients.csv"]
)
def test_an_old_release_does_not_stay_beside_a_new_report(later):
    assert run(f"anonymize patients.csv {TABLE} --k 2") == 0
    release = anonymize("patients.csv", quasi=QUASI, sensitive="diagnosis", k=2).save("same.csv")
    assert Path("audit/private/release.csv").read_bytes() == release.read_bytes()
    assert run(later) == 0
    assert not Path("audit/private/release.csv").exists()


def test_a_record_is_not_taken_for_the_header():
    marked().to_csv("bare.csv", index=False, header=False)
    assert run("table bare.csv") == 2
    assert not Path("audit").exists()


@pytest.mark.parametrize(
    ("source", "copy", "arguments"),
    [
        ("patients.csv", "audit/private/risk.csv", f"table {{}} {TABLE}"),
        ("patients.csv", "audit/report.json", f"table patients.csv {TABLE} --population {{}}"),
        ("patients.csv", "audit/private/release.csv", f"anonymize {{}} {TABLE}"),
        ("patients.csv", "in.csv", f"anonymize {{}} {TABLE} --release ./trees/../in.csv"),
        (
            "trees/my_sex.csv",
            "in.csv",
            f"anonymize patients.csv {TABLE} --hierarchy sex={{}} --release in.csv",
        ),
        ("patients.csv", "audit/private/people.csv", "link patients.csv {} --on age"),
        ("patients.csv", "audit/private/records.csv", "link {} patients.csv --on age"),
        ("ratings.csv", "audit/private/trials.csv", f"sparse {{}} {SPARSE}"),
    ],
)
@pytest.mark.parametrize("through_link", [False, True])
def test_no_input_is_overwritten(source, copy, arguments, through_link, capsys):
    Path("audit/private").mkdir(parents=True)
    shutil.copy(source, copy)
    Path("link.csv").symlink_to(copy)
    assert run(arguments.format("link.csv" if through_link else copy)) == 2
    assert "would overwrite" in capsys.readouterr().err
    assert Path(copy).read_bytes() == Path(source).read_bytes()


def test_a_release_saved_from_python_spares_its_inputs(monkeypatch):
    release = anonymize("patients.csv", quasi="sex", hierarchies={"sex": "trees/my_sex.csv"})
    monkeypatch.chdir("trees")
    for path in ("../patients.csv", "my_sex.csv"):
        with pytest.raises(InputError, match="would overwrite"):
            release.save(path)


@pytest.mark.parametrize(
    "command", ["table {} --out-of-core --quasi", "anonymize {} --quasi", "link {0} {0} --on"]
)
def test_column_names_stay_text(command, capsys):
    name = "<script>x</script>[red]\x1b[2J'); DROP TABLE rows; --"
    patients().rename(columns={"age": name}).to_csv("odd.csv", index=False)
    assert run(f'{command.format("odd.csv")} "{name}"') == 0
    assert "\x1b" not in capsys.readouterr().out
    page = Path("audit/report.html").read_text()
    assert "&lt;script&gt;x" in page
    assert "<script>x" not in page
