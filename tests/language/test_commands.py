import gzip
import json
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from leakaudit import InputError
from leakaudit.cli import main
from leakaudit.io import texts as text_files
from leakaudit.language import Manifest, NGramModel, read_texts
from tests.language.synthetic import notes

TEXTS = ['=A "quoted", text', "007", "NA", "Total", "Grüße\u2028aus Köln  "]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(line):
        with pytest.raises(SystemExit) as stopped:
            main(line.split())
        printed = capsys.readouterr()
        return stopped.value.code, " ".join((printed.out + printed.err).split())

    return run


def write_lines(name, records):
    Path(name).write_text("".join(json.dumps(record) + "\n" for record in records))


def test_the_canary_loop(run):
    Path("notes.txt").write_text("\n".join(notes(120, 0)))
    Path("held.txt").write_text("\n".join(notes(120, 1)))
    assert run("canaries notes.txt --out planted.jsonl --repeats 1,8 --count 2 --seed 0")[0] == 0
    assert run("ngram planted.jsonl --out model.npz --order 9")[0] == 0
    audit = "--members planted.jsonl --nonmembers held.txt --checks canaries,membership"
    status, printed = run(f"lm model.npz {audit} --canaries private/canaries.json --fail-on-leak")
    assert status == 1 and "A leak was found" in printed
    assert not any(c.secret in printed for c in Manifest.load("private/canaries.json").canaries)
    saved = json.loads(Path("audit/report.json").read_text())
    assert saved["metrics"]["canaries_ranked_first"]["value"] == 4
    assert "14 exact and 0 near" in run("dedup planted.jsonl --out single.csv")[1]
    assert len(read_texts("single.csv")) == 124


def contents(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_no_marker_from_the_input_appears_outside_private(run):
    """Markers stand in the texts, their secrets, their other fields and the files' names."""
    marked = [f"Zqx{row}mark {text} zqx{row}@example.org" for row, text in enumerate(notes(240, 0))]
    for name, texts in {"zqx-in.jsonl": marked[:120] * 2, "zqx-out.jsonl": marked[120:]}.items():
        write_lines(name, [{"text": text, "zqx_field": "zqx-value"} for text in texts])
    printed = [
        run(line)[1]
        for line in (
            "canaries zqx-in.jsonl --out zqx.jsonl --template Zqx{name}={digits:9} --count 1",
            "ngram zqx.jsonl --out zqx.npz --order 12",
            "lm zqx.npz --members zqx.jsonl --nonmembers zqx-out.jsonl --max-secrets 10"
            " --canaries private/canaries.json --pattern tag=Zqx[0-9]+mark --filter-run 20"
            " --samples 30 --probes 30",
        )
    ]
    assert "Verdict: leak" in printed[2]
    saved = {path: held.decode().lower() for path, held in contents("audit").items()}
    public = [saved.pop(Path("audit", name)) for name in ("report.html", "report.json")]
    assert {path.parent for path in saved} == {Path("audit/private")}
    for name in ("canaries", "secrets", "extracted", "samples"):
        assert "zqx" in saved[Path(f"audit/private/{name}.csv")]
    secrets = [canary.secret for canary in Manifest.load("private/canaries.json").canaries]
    for text in (*public, printed[2].lower()):
        assert not [marker for marker in ("zqx", "example.org", *secrets) if marker in text]
    assert not any(secret in printed[0] for secret in secrets)


@pytest.mark.parametrize(
    "line",
    [
        *(
            f"{command} --out {out}"
            for command in (
                "canaries in.jsonl",
                "dedup in.jsonl",
                "redact in.jsonl",
                "ngram in.jsonl",
                "filter in.jsonl --corpus texts",
                "filter texts --corpus in.jsonl",
            )
            for out in ("in.jsonl", "texts/../in.jsonl", "link.jsonl", "twin.jsonl")
        ),
        "dedup link.jsonl --out in.jsonl",
        "dedup texts --out texts/a.txt",
        "canaries in.jsonl --out new.jsonl --manifest link.jsonl",
        "canaries texts --out in.jsonl --manifest in.jsonl",
        "lm model.npz --members old/report.json --out old",
        "lm model.npz --members in.jsonl --nonmembers old/private/scores.csv --out old",
        "lm model.npz --members in.jsonl --canaries old/report.json --out old",
        "lm model.npz --members in.jsonl --base old/report.json --out old",
        "lm model.npz --members in.jsonl --out in.jsonl",
        "lm model.npz --members texts --out texts/audit",
        "lm old --members in.jsonl --out old/audit",
    ],
)
def test_no_input_can_be_overwritten(run, line):
    Path("old/private").mkdir(parents=True)
    Path("texts").mkdir()
    for name in ("in.jsonl", "texts/a.txt", "old/report.json"):
        write_lines(name, [{"text": "one"}] * 2)
    Path("old/private/scores.csv").write_text("text\none\n")
    Path("link.jsonl").symlink_to("in.jsonl")
    Path("twin.jsonl").hardlink_to("in.jsonl")
    NGramModel.train(["one"]).save("model.npz")
    before = contents()
    status, printed = run(line)
    assert status == 2 and re.search("would (change|overwrite)|Can't write a report", printed)
    assert contents() == before


def test_cleaning_keeps_the_other_fields(run):
    long = notes(1, 0)[0]
    bodies = ["Mail a@example.org about X-12", long, long]
    write_lines("in.jsonl", [{"id": [row], "body": body} for row, body in enumerate(bodies)])
    assert (
        "1 case, 1 email"
        in run(r"redact in.jsonl --column body --out a.jsonl --pattern case=X-\d+")[1]
    )
    run("dedup a.jsonl --column body --out b.jsonl")
    assert "1 of 2" in run("filter b.jsonl --corpus in.jsonl --column body --out c.jsonl")[1]
    assert list(map(json.loads, Path("c.jsonl").read_text().splitlines())) == [
        {"id": [0], "body": "Mail [EMAIL] about [CASE]"},
        {"id": [1], "body": "[BLOCKED]"},
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("canaries in.jsonl --out a.jsonl --manifest in.jsonl/m.json", "would change"),
        ("canaries in.jsonl --out a.jsonl --manifest a.jsonl", "would change"),
        ("canaries in.jsonl --out a.jsonl --repeats 1;2", "whole numbers"),
        ("canaries in.jsonl --out a.txt", "several lines"),
        ("dedup in.jsonl --out a.docx", "End its name"),
        ("dedup in.jsonl --out none/a.jsonl", "Can't write"),
        ("dedup in.jsonl --out a.jsonl --similarity 70", "fraction"),
        ("redact in.jsonl --out a.jsonl --pattern [0-9]+", "its own name"),
        ("redact in.jsonl --out a.jsonl --column body", "--column"),
        ("lm model.npz --members absent.txt", "No such file"),
        ("lm in.jsonl --members in.jsonl", "n-gram model"),
    ],
)
def test_bad_input_changes_nothing(run, line, cause):
    write_lines("in.jsonl", [{"text": "two\nlines"}])
    status, printed = run(line)
    assert status == 2 and cause in printed
    assert [path.name for path in Path().rglob("*") if path.is_file()] == ["in.jsonl"]
    assert read_texts("in.jsonl") == ["two\nlines"]


@pytest.mark.parametrize("name", ["a.txt", "a.jsonl", "a.csv", "a.JSONL.gz", "a.csv.gz"])
def test_texts_survive_each_format(tmp_path, name):
    text_files.TextFile([]).save(tmp_path / name, ((None, text) for text in TEXTS))
    assert read_texts(tmp_path / name) == TEXTS


def test_files_as_windows_saves_them(tmp_path):
    (tmp_path / "a.txt").write_bytes("\ufeffone\r\n\r\ntwo é\r\n".encode())
    (tmp_path / "a.jsonl").write_bytes('\ufeff{"text": "one"}\r\n\r\n"two é"'.encode())
    (tmp_path / "wide.txt").write_bytes("one\r\ntwo é".encode("utf-16"))
    (tmp_path / "joined.txt").write_bytes("\ufeffone\n\ufefftwo é\n".encode())
    assert [read_texts(path) for path in tmp_path.iterdir()] == [["one", "two é"]] * 4


def test_a_column_of_chat_messages_is_not_taken_for_text(tmp_path):
    pd.DataFrame({"text": [[{"role": "user", "content": "hi"}]]}).to_parquet(tmp_path / "a.parquet")
    with pytest.raises(InputError, match="chat template"):
        read_texts(tmp_path / "a.parquet")


def test_a_table_without_a_header_is_refused_without_quoting_it(tmp_path):
    (tmp_path / "a.csv").write_text("MARKER one,x\nMARKER two,y\n")
    with pytest.raises(InputError, match="No line names") as refused:
        read_texts(tmp_path / "a.csv")
    assert "MARKER" not in str(refused.value)


def test_a_folder_has_a_text_per_file(tmp_path):
    (tmp_path / "b").mkdir()
    for name, text in {"b/c.txt": "second", "a.txt": "first\ntext", ".DS_Store": "x"}.items():
        (tmp_path / name).write_text(text)
    assert read_texts(tmp_path) == ["first\ntext", "second"]
    (tmp_path / "d.pdf").touch()
    with pytest.raises(InputError, match=r"d\.pdf"):
        read_texts(tmp_path)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", b"\n \n", "no text"),
        ("a.txt", "é".encode("cp1252"), "UTF-8"),
        ("a.txt", "some text".encode("utf-16-le"), "UTF-8"),
        ("a.jsonl", b'{"text": "a"}\n{"text": ', "Line 2"),
        ("a.jsonl", b'{"text": [{"role": "user"}]}', "chat template"),
        ("a.json", b'[{"text": "a"}]', "JSON Lines"),
        ("a.txt.gz", gzip.compress(b"text")[:-6], "Can't read"),
        ("a.txt.gz", gzip.compress(b"a" * 2000), "more than"),
        ("a.pdf", b"text", "must end in"),
    ],
)
def test_bad_files_name_their_cause(tmp_path, monkeypatch, name, content, cause):
    monkeypatch.setattr(text_files, "MAX_BYTES", 1000)
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_texts(tmp_path / name)


def test_a_file_that_unpacks_to_too_much_is_refused(tmp_path):
    (tmp_path / "a.txt.gz").write_bytes(gzip.compress(b"a\n" * 2**20) * 20)
    with pytest.raises(InputError, match="times its size"):
        read_texts(tmp_path / "a.txt.gz")


def test_a_file_that_is_too_large_is_refused_unread(tmp_path):
    with (tmp_path / "a.jsonl").open("wb") as file:
        file.truncate(text_files.MAX_BYTES + 1)
    with pytest.raises(InputError, match=r"more than 1\.25 GiB"):
        read_texts(tmp_path / "a.jsonl")


@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_nesting_and_long_lines_have_limits(tmp_path, suffix):
    def read(line):
        path = tmp_path / f"a.jsonl{suffix}"
        path.write_bytes(gzip.compress(line, 1) if suffix else line)
        return read_texts(path)

    def nested(depth):
        return b'{"text": "a", "more": ' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"

    assert read(nested(32)) == ["a"]
    for depth in (33, 10**6):
        with pytest.raises(InputError, match="nested more than 32"):
            read(nested(depth))
    with pytest.raises(InputError, match="16 MiB"):
        read(b'"' + b"a" * 2**24 + b'"')


def test_folders_nest_within_a_limit_and_links_cannot_loop(tmp_path):
    (tmp_path / "deep").joinpath(*"a" * 32).mkdir(parents=True)
    with pytest.raises(InputError, match="nested more than 32"):
        read_texts(tmp_path / "deep")
    (tmp_path / "looped").mkdir()
    (tmp_path / "looped/again").symlink_to(tmp_path / "looped")
    with pytest.raises(InputError, match="again"):
        read_texts(tmp_path / "looped")


def test_only_hugging_face_models_need_torch():
    script = """
import sys
class Absent:
    def find_spec(self, name, *_):
        if name in ("torch", "transformers"):
            raise ModuleNotFoundError(name=name)
sys.meta_path.insert(0, Absent())
import leakaudit.language as language
texts = language.deduplicate(language.redact([f"text {n}" for n in range(30)]).texts).texts
assert not language.audit_language_model(language.NGramModel.train(texts), texts).errors
language.audit_language_model(".", texts)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "pip install '.[lm]'" in result.stderr
