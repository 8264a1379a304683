"""The Markdown, and the HTML page driven in headless Chromium."""

import os
import re
import shutil

import jinja2
import pytest
from made_up import check, command, grid, write_run

from lowering_tests.reports import page as page_module

sync_api = pytest.importorskip("playwright.sync_api")
expect, sync_playwright = sync_api.expect, sync_api.sync_playwright
MARKUP = "</script><img src=x onerror=alert(1)> `a|b` {{ 7 * 7 }}"
_OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]


@pytest.fixture
def runs(tmp_path):
    theirs = [
        *grid("add", budget_used=0.02),
        check("relu", budget_used=0.4),
        check("relu", "nan", "mismatch", dtype="float16", budget_used=50.0, message="got 0, eager nan"),
        check("sin", verdict="unsupported", known="ticket 12"),
        check("sin", capture="export"),
    ]
    write_run(tmp_path / "runs/a", [*grid("add"), *grid("relu")])
    write_run(tmp_path / "runs/b", theirs, backend="theirs", reproducer=lambda record: f"import torch  # {record.test}")
    return tmp_path / "runs"


@pytest.fixture
def marked_up(tmp_path):
    record = check(name=MARKUP, verdict="error", message=MARKUP)
    return write_run(tmp_path / "run", [record], False, lambda _: MARKUP, backend=MARKUP, arguments=[MARKUP])


def test_markdown_has_the_headline_the_new_failures_and_the_support_table(runs, capsys):
    code, text = command(capsys, "report", runs)
    assert code == 0 and "| theirs | 1 | 1 | 0 | 0 | 0 | 0 | 1 | 0 | 8 of 10 |" in text
    assert "| mine | 2 | 0 | 0 | 0 | 0 | 0 | 0 | 1 | 12 of 12 |" in text
    assert "| wrong result on ordinary input | `got 0, eager nan` |" in text and "| refusal |" not in text
    assert "| `aten::relu` | ✓ 6/6 | ✗ 1/2 |\n| `aten::sin` | · | ◐ 1/2 |" in text


def test_markup_stays_text_in_markdown(marked_up, capsys, tmp_path):
    command(capsys, "report", marked_up, "--markdown", tmp_path / "out.md")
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


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if chromium is None and not os.environ.get("CI"):
        pytest.skip("needs chromium on the PATH (apt install chromium)")
    assert chromium, "CI must have chromium installed"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=_OFFLINE)


@pytest.fixture
def open_report(browser, tmp_path, capsys):
    """Opens the page of some runs. It must raise no error and load nothing but itself."""
    path, page, trouble = tmp_path / "index.html", browser.new_page(offline=True), []
    page.set_default_timeout(60_000)
    expect.set_options(timeout=60_000)
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("request", lambda request: request.url == path.as_uri() or trouble.append(request.url))

    def of(folder):
        assert command(capsys, "report", folder, "--html", path)[0] == 0
        page.goto(path.as_uri())
        return page

    yield of
    page.close()
    assert trouble == []


def test_filter_open_a_failure_and_read_its_reproducer(open_report, runs):
    page = open_report(runs)
    expect(page.locator("#check-count")).to_have_text("22 of 22")
    page.fill("#search", "RELU")
    expect(page.locator("#heat-map tbody button")).to_have_text(["aten::relu", "✓ 6/6", "✗ 1/2"])
    page.select_option("#dtype", "float32")
    expect(page.locator("#heat-map tbody button")).to_have_text(["aten::relu", "✓ 3/3", "✓ 1/1"])
    page.click("text=Clear")
    page.click("#heat-map .wrong")
    expect(page.locator("#checks .badge")).to_have_text(["✗ mismatch", "✓ pass"])
    page.locator("#checks summary").first.click()
    expect(page.locator(".message")).to_have_text("got 0, eager nan")
    expect(page.locator(".reproducer")).to_have_text("import torch  # nodes/relu_test.py::TestIt::test_nan")
    with page.expect_download() as download:
        page.click("text=Save reproducer")
    assert download.value.path().read_text().startswith("import torch")


def test_the_plot_the_captures_and_the_filter_for_new_failures(open_report, runs):
    page = open_report(runs)
    page.locator("figure", has_text="theirs").locator("button", has_text="≤50%").click()
    expect(page.locator("#checks small")).to_have_text(["theirs · trace · float32 · 40% of budget"])
    page.click("#disagreements summary")
    expect(page.locator("#disagreements .badge")).to_have_text(["trace: ∅ unsupported", "export: ✓ pass"])
    page.select_option("#verdict", "unexpected")
    expect(page.locator("#checks .badge")).to_have_text(["✗ mismatch"])


def test_markup_stays_text_in_the_page(open_report, marked_up):
    page = open_report(marked_up)
    page.click("#checks summary")
    expect(page.locator("pre")).to_have_text([MARKUP, MARKUP])
    expect(page.locator("[role=alert]")).to_contain_text(f"{MARKUP} is not a whole run")
    assert page.locator("img").count() == 0


def test_a_large_run_is_drawn_a_page_at_a_time_and_each_op_keeps_a_reproducer(open_report, tmp_path, monkeypatch):
    monkeypatch.setattr(page_module, "ALL_REPRODUCERS_BYTES", 1)
    records = [check("add", f"{case:03}", "error") for case in range(250)] + [check("tanh", verdict="error")]
    page = open_report(write_run(tmp_path / "run", records, reproducer=lambda record: record.ops[0]))
    page.click("text=Show more (151 left)")
    expect(page.locator("#checks .check")).to_have_count(200)
    page.locator("#checks summary").last.click()
    expect(page.locator("#checks dd").last).to_contain_text("in the run folder, not in this page")
    page.click("#heat-map >> text=aten::tanh")
    page.click("#checks summary")
    expect(page.locator(".reproducer")).to_have_text("aten::tanh")


def test_a_run_with_no_checks_still_opens(open_report, tmp_path):
    expect(open_report(write_run(tmp_path / "run", [])).locator("#checks")).to_have_text("No check fits the filters.")


def test_the_page_opens_on_findings_side_by_side_filters_by_trait_and_holds_no_path(open_report, tmp_path):
    home = "/home/a user/project"
    nan = {"verdict": "mismatch", "traits": ["non_finite"], "cause": "turns NaN into 0", "message": f"at {home}/k.py:3"}
    for backend in "mine", "theirs":
        records = [check("relu", traits=[]), check("relu", "nan", **nan, example=f"relu in {home}/k.py gives 0")]
        records += [check("add", "alpha", "mismatch", traits=[], cause="ignores alpha")] * (backend == "mine")
        script = f"backend = '{home}/backend.py:B'"
        write_run(
            tmp_path / "runs" / backend,
            records,
            reproducer=lambda _, text=script: text,
            backend=backend,
            arguments=["run", f"--out={home}/out"],
        )
    page = open_report(tmp_path / "runs")
    expect(page.locator("section").first).to_have_id("findings")
    mine, theirs = page.locator("#finding-lists > div").all()
    expect(mine.locator("strong")).to_have_text(["add ignores alpha", "relu turns NaN into 0"])
    expect(theirs.locator("small").last).to_contain_text("(non_finite) · 1 check · also on mine")
    theirs.locator("summary").click()
    expect(theirs.locator(".reproducer")).to_have_text("backend = '.../backend.py:B'")
    theirs.locator("text=List its checks").click()
    page.click("#checks summary")
    expect(page.locator(".message")).to_have_text("at .../k.py:3")
    assert "a user" not in page.content()

    relu = page.locator("#heat-map tr", has_text="relu").locator("td")
    for trait, cell in ("", "△ 1/2"), ("ordinary", "✓ 1/1"), ("non_finite", "✗ 0/1"):
        page.select_option("#trait", trait)
        expect(relu).to_have_text([cell, cell])
