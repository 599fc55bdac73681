"""The manual's examples run, its reference is current, and it explains every finding."""

import re
import shlex
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from docs.reference.build import pages
from leakaudit import Report
from leakaudit.cli import main
from studies.serving import mlflow_server

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r'^```(python|sh|toml)(?: title="([^"]*)")?\n(.*?)^```', re.M | re.S)
PAGES = [page for page in sorted(ROOT.glob("docs/**/*.md")) if BLOCK.search(page.read_text())]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: f"{page.parent.name}/{page.stem}")
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    monkeypatch.delitem(sys.modules, "project", raising=False)
    names, reports = {"__name__": "example"}, []
    finished = Report.of.__func__
    monkeypatch.setattr(
        Report, "of", classmethod(lambda *given: reports.append(finished(*given)) or reports[-1])
    )
    for language, title, code in BLOCK.findall(page.read_text()):
        with ExitStack() as stack:
            if title == "not run":
                continue
            if title == "with a server":
                names["url"] = stack.enter_context(mlflow_server(names["forest"], tmp_path))
            elif title:
                Path(title).write_text(code)
            if language == "python":
                exec(compile(code, str(page), "exec"), names)
            lines = code.replace("\\\n", " ").splitlines() if language == "sh" else []
            for words in (shlex.split(line, comments=True) for line in lines):
                if words[:1] == ["leakaudit"]:
                    with pytest.raises(SystemExit, match=r"^0$"):
                        main(words[1:])
        assert [one.errors for one in reports if one.errors] == []
        assert "error" not in [one.status for report in reports for one in report.findings]


def test_the_reference_is_current():
    stale = [path.name for path, text in pages().items() if path.read_text("utf-8") != text]
    assert not stale, "Run python -m docs.reference.build"


def test_every_finding_is_explained():
    source = "".join(path.read_text() for path in ROOT.glob("src/**/*.py"))
    manual = "".join(path.read_text() for path in ROOT.glob("docs/**/*.md"))
    audits = "membership|defenses|epsilon|attribute|reconstruction|release|table|linkage|sparse"
    codes = set(re.findall(rf'(?<!: )"((?:{audits}|anonymize|language|unlearning)\.\w+)"', source))
    assert len(codes) > 40
    assert not {code for code in codes if code not in manual and not re.search("failed|csv", code)}


def test_the_site_builds_without_a_broken_link(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    built = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
