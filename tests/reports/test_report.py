"""The Markdown, and what `report` writes. `test_page.py` drives the page."""

import re

import jinja2
import pytest
from made_up import MARKUP, check, command, marked_up_run, two_backends, write_run


@pytest.fixture
def runs(tmp_path):
    return two_backends(tmp_path / "runs")


def test_markdown_has_the_headline_the_new_failures_and_the_support_table(runs, capsys):
    code, text = command(capsys, "report", runs)
    assert code == 0 and "| theirs | 1 | 1 | 0 | 0 | 0 | 0 | 1 | 0 | 8 of 10 |" in text
    assert "| mine | 2 | 0 | 0 | 0 | 0 | 0 | 0 | 1 | 12 of 12 |" in text
    assert "| wrong result on ordinary input | `got 0, eager nan` |" in text and "| refusal |" not in text
    assert "| `aten::relu` | ✓ 6/6 | ✗ 1/2 |\n| `aten::sin` | · | ◐ 1/2 |" in text


def test_markup_stays_text_in_markdown(capsys, tmp_path):
    command(capsys, "report", marked_up_run(tmp_path / "run"), "--markdown", tmp_path / "out.md")
    text = (tmp_path / "out.md").read_text(encoding="utf-8")
    as_code = MARKUP.replace("|", r"\|")
    outside_code = re.sub(r"`` .*? ``", "", text)
    assert f"`` {as_code} ``" in text and "<img" not in outside_code


def test_a_report_replaces_no_file_of_a_run(runs, capsys):
    assert command(capsys, "report", runs, "--html", runs / "a/results.jsonl")[0] == 2
    assert command(capsys, "report", runs, "--html", runs / "a")[0] == 2


def test_a_model_run_gets_its_own_section(tmp_path, capsys, monkeypatch):
    view = jinja2.DictLoader({"model.html.j2": "<p>{{ run.label }} ran {{ model.name }}</p>"})
    loader = jinja2.ChoiceLoader([view, jinja2.PackageLoader("lowering_tests.reports")])
    monkeypatch.setattr(jinja2, "PackageLoader", lambda _: loader)
    (write_run(tmp_path, [check()], command="model") / "model.json").write_text('{"name": "<net>"}')
    command(capsys, "report", tmp_path, "--html", tmp_path / "index.html")
    assert "<p>mine ran &lt;net&gt;</p>" in (tmp_path / "index.html").read_text(encoding="utf-8")
