"""The HTML page, driven in headless Chromium."""

import os
import random
import re
import shutil
from pathlib import Path
from urllib.parse import quote

import pytest
from made_up import MARKUP, check, command, marked_up_run, two_backends, write_run

from lowering_tests import cli
from lowering_tests.common.traits import MEANINGS as TRAITS
from lowering_tests.common.verdicts import Stage, Verdict
from lowering_tests.records.reader import read_runs
from lowering_tests.reports import page as page_module
from lowering_tests.reports.coverage import MEANINGS, SYMBOLS, Status
from lowering_tests.reports.summary import summarize_runs

sync_api = pytest.importorskip("playwright.sync_api")
expect, sync_playwright = sync_api.expect, sync_api.sync_playwright
RELEASED = Path(__file__).parents[1] / "released"
DESKTOP, PHONE = {"width": 1280, "height": 720}, {"width": 360, "height": 720}
VALUES = {"kind": "values"}
_OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]
_PATIENCE_MS = 30_000


@pytest.fixture(scope="module")
def tab():
    """All tests use one, since a new one takes longer than most of them."""
    chromium = shutil.which("chromium")
    if chromium is None and not os.environ.get("CI"):
        pytest.skip("needs chromium on the PATH (apt install chromium)")
    assert chromium, "CI must have chromium installed"
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=_OFFLINE).new_page(offline=True)
        page.set_default_timeout(_PATIENCE_MS)
        expect.set_options(timeout=_PATIENCE_MS)
        yield page


@pytest.fixture
def page(tab):
    """It must raise no error, and load nothing but reports."""
    trouble = []
    listeners = {
        "pageerror": lambda error: trouble.append(error),
        "request": lambda request: re.match(r"file:///[^#]*\.html(#|$)", request.url) or trouble.append(request.url),
    }
    tab.set_viewport_size(DESKTOP)
    for event, listener in listeners.items():
        tab.on(event, listener)
    yield tab
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert trouble == []


def load(page, address):
    """As someone does who has been sent the address."""
    if page.url.partition("#")[0] == address.partition("#")[0]:
        page.goto("about:blank")
    page.goto(address)
    page.wait_for_selector("#summary th", state="attached")
    return page


def follow(page, choices):
    """As someone does who edits the address of the open page."""
    page.evaluate("hash => { location.hash = hash; }", choices)


@pytest.fixture
def open_report(page, tmp_path, capsys):
    def of(*folders, choices=""):
        assert command(capsys, "report", *folders, "--html", tmp_path / "index.html")[0] == 0
        return load(page, f"{(tmp_path / 'index.html').as_uri()}#{choices}")

    return of


@pytest.fixture(scope="module")
def matrix(tmp_path_factory):
    """Three backends, in folders of their names, and their page."""
    folder = tmp_path_factory.mktemp("matrix")
    nan = {"verdict": "mismatch", "cause": "turns NaN into 0", "traits": ["non_finite"]}
    reverse = {"verdict": "mismatch", "cause": "adds in reverse"}
    staged = {"stage": Stage.OPTIMIZE, "passes": ["FuseScan"], "workaround": "disable(['FuseScan'])"}
    for backend in "onnxruntime", "openvino", "tvm":
        records = [
            *(check(op, traits=[]) for op in ("cumsum", "sum", "relu", "layer_norm", "cat", "add", "addmm")),
            *(check(op, "nan", **nan, budget_used=20.0) for op in ("relu", "abs", "exp", "tanh", "cumsum")),
            check("quantized::add", traits=["quantized"], budget_used=0.2),
            check("sum", "half", dtype="float16", traits=["empty"], budget_used=0.2),
            check("sum", "skipped", "skipped", traits=[]),
            check("sin", verdict="unsupported", known="ticket 12", traits=[]),
            check("cos", verdict="error", message="no kernel", waived=True, traits=["float64"]),
        ]
        if backend == "openvino":
            log = {"log.txt": b"what the compile printed"}
            records.append(check("cumsum", "a_inf", **reverse, **staged, traits=["non_finite"], attachments=log))
            records.append(check("cumsum", "b_long", **reverse, traits=["large"], example="cumsum of a long row"))
        write_run(folder / backend, records, reproducer=lambda record: f"# {record.test}\n", backend=backend)
    assert cli.main(["report", str(folder), "--html", str(folder / "index.html")]) == 0
    return folder


@pytest.fixture
def three(page, matrix):
    address = (matrix / "index.html").as_uri()
    if not page.url.startswith(address):
        return load(page, address)
    # Much quicker than loading it again. The first address makes it draw everything anew.
    page.evaluate(
        "location.hash = 'verdict=crash'; location.hash = ''; document.getElementById('traits').hidden = true"
    )
    return page


def finding(page, title, backend="openvino"):
    return page.locator(f"#findings-of-{backend} .finding").filter(has=page.locator("strong", has_text=title))


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def rows(page):
    return texts(page, "#heat-map tbody th")


def clipboard(page):
    page.evaluate("document.body.append(Object.assign(document.createElement('textarea'), {id: 'pasted'}))")
    page.press("#pasted", "Control+V")
    return page.evaluate("() => { const box = document.getElementById('pasted'); box.remove(); return box.value; }")


def test_the_address_holds_the_filters_and_the_finding_and_back_undoes_each_step(three):
    page = three
    page.locator("#search").press_sequentially("cum")
    expect(page).to_have_url(re.compile("search=cum$"))
    page.locator("#search").press_sequentially("sum")
    page.select_option("#backend", "openvino")
    finding(page, "adds in reverse").locator("summary").click()
    assert re.search(r"#search=cumsum&backend=openvino&finding=\w+$", address := page.url)
    page.go_back()
    expect(page.locator(".finding[open]")).to_have_count(0)
    page.go_back()
    expect(page.locator("#backend")).to_have_value("")
    page.go_back()
    expect(page.locator("#search")).to_have_value("")
    expect(page.locator("#check-count")).to_have_text("53 of 53")
    page.go_forward()
    expect(page.locator("#check-count")).to_have_text("8 of 53")

    load(page, address)
    expect(page.locator("#search")).to_have_value("cumsum")
    expect(page.locator("#finding-lists h3")).to_have_text(["openvino 2 of 4 findings"])
    expect(page.locator(".finding[open] > summary")).to_be_focused()
    expect(page.locator(".finding[open] strong")).to_have_text("cumsum adds in reverse")


def test_an_address_of_a_hidden_finding_shows_it_and_says_so(three):
    page = three
    finding(page, "adds in reverse").locator("summary").click()
    load(page, f"{page.url}&backend=tvm&search=relu")
    expect(page.locator("#hidden-finding")).to_contain_text("The filters hide this finding of openvino")
    expect(page.locator("#hidden-finding [open] > summary")).to_be_focused()
    page.click("text='List its checks'")
    expect(page.locator("#checks .check")).to_have_count(2)
    page.go_back()
    page.click("text=Drop the filters")
    expect(finding(page, "adds in reverse").locator("summary")).to_be_focused()
    page.select_option("#dtype", "float16")
    expect(page.locator(".finding")).to_have_count(0)


def test_what_an_address_names_in_vain_is_said_and_left_out(three):
    keys = "backend", "verdict", "capture", "dtype", "stage", "only", "hide", "finding", "list", "rows", "section"
    for value in MARKUP, "constructor", "total/tvm/__proto__", "tvm/toString":
        follow(three, "&".join(f"{key}={quote(value)}" for key in keys))
        notices = texts(three, ".notice")
        assert len(notices) == len(keys) and all(f"“{value}”, which is not in this report" in each for each in notices)
        assert three.locator("img").count() == 0 and three.inner_text("#check-count") == "53 of 53"
    for search in quote(MARKUP), "%E0%A4%A", "sum(%5B*", "torch.", ":::x":
        follow(three, f"search={search}")
        assert three.locator("img").count() == 0 and not texts(three, ".notice")


def test_one_click_copies_a_reproducer_or_a_link(three):
    page = three
    finding(page, "adds in reverse").locator("summary").click()
    page.click("text=Copy reproducer")
    expect(page.locator("text=Copied")).to_have_count(1)
    assert clipboard(page) == "# nodes/cumsum_test.py::TestIt::test_a_inf\n"
    page.evaluate("Object.defineProperty(navigator, 'clipboard', {value: undefined, configurable: true})")
    page.click("text=Copy link")
    assert clipboard(page) == page.url
    page.evaluate("delete navigator.clipboard")


def test_traits_are_explained_and_can_be_hidden_or_chosen(three):
    page = three
    page.click("#show-traits")
    expect(page.locator("#traits h2")).to_be_focused()
    present = "non_finite", "float64", "empty", "large", "quantized"
    assert texts(page, ".trait small")[1:] == [TRAITS[trait] for trait in present]
    cumsum = page.locator("#heat-map tr", has_text="cumsum").locator("td")
    expect(cumsum).to_have_text(["△ 1/2", "✗ 1/4", "△ 1/2"])

    page.check("[name=non_finite][value=hide]")
    page.check("[name=float64][value=hide]")
    assert page.url.endswith("#hide=non_finite,float64")
    expect(cumsum).to_have_text(["✓ 1/1", "✗ 1/2", "✓ 1/1"])
    assert texts(page, "#findings-of-openvino strong") == ["cumsum adds in reverse", "sin is declined: unsupported"]
    assert texts(page, "#summary tbody tr:nth-child(2) .number") == [*"70001010", "9", "2", "1"]
    page.check("[name=large][value=only]")
    expect(page.locator("#check-count")).to_have_text("1 of 53")
    page.click("text=only large ×")
    page.check("[name=ordinary][value=hide]")
    assert rows(page) == ["aten::sum"]


def test_the_example_of_a_finding_is_one_that_the_filters_let_through(three):
    for hidden, test in ("large", "a_inf"), ("non_finite", "b_long"):
        follow(three, f"hide={hidden}")
        finding(three, "adds in reverse").locator("summary").click()
        expect(three.locator(".reproducer")).to_contain_text(test)


_COUNTS_AND_LENGTHS = """() => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const pairs = [];
  const press = (button, count) => {
    button.click();
    const list = location.hash.includes("section=ops") ? "#heat-map tbody tr" : "#checks .check";
    pairs.push([button.dataset.opens, +count, all(list).length]);
  };
  for (const cell of all("#heat-map td button:not(.untested)")) press(cell, cell.textContent.split("/")[1]);
  for (const bar of all(".plot button:enabled")) press(bar, bar.firstChild.textContent);
  for (const total of all("#summary button")) press(total, total.textContent);
  for (const row of all(".finding")) {
    row.firstChild.click();
    press(row.querySelector(".actions button"), row.querySelector("small").textContent.match(/(\\d+) check/)[1]);
    for (const op of row.querySelectorAll(".ops :enabled")) press(op, op.textContent.match(/\\((\\d+)/)[1]);
  }
  for (const column of all("#finding-lists > div")) {
    const count = parseInt(column.querySelector("h3 small").textContent);
    pairs.push([column.id, count, column.querySelectorAll(".finding").length]);
  }
  return pairs;
}"""


@pytest.mark.parametrize("choices", ["backend=openvino", "search=cumsum&hide=large", "verdict=expected&dtype=float32"])
def test_every_count_is_the_length_of_the_list_that_it_opens(three, choices):
    follow(three, choices)
    pairs = three.evaluate(_COUNTS_AND_LENGTHS)
    assert len(pairs) > 20 and [each for each in pairs if each[1] != each[2]] == []


def test_search_takes_an_op_in_any_spelling(three):
    spellings = {
        "aten::cumsum": "cumsum CumSum torch.cumsum aten::cumsum aten.cumsum.default torch.ops.aten.cumsum.default "
        "Tensor.cumsum torch.Tensor.cumsum_ cumsum_ x.cumsum(0) .cumsum() ATEN::CUMSUM torch.cums `torch.cumsum`",
        "aten::relu": "F.relu torch.nn.functional.relu nn.ReLU torch.relu_",
        "aten::layer_norm": "torch.nn.LayerNorm F.layer_norm",
        "aten::cat": "torch.concat concatenate prim::FusedConcat",
        "aten::sum": "sum aten.sum.dim_IntList",
        "aten::add": "aten::add torch.add add.Tensor",
        "quantized::add": "quantized::add torch.ops.quantized.add",
    }
    wanted = {word: [op] for op, words in spellings.items() for word in words.split()}
    rows_by_word = """words => Object.fromEntries(words.map((word) => {
      location.hash = `search=${encodeURIComponent(word)}`;
      return [word, [...document.querySelectorAll("#heat-map tbody th")].map((row) => row.textContent)];
    }))"""
    assert three.evaluate(rows_by_word, list(wanted)) == wanted


def test_search_takes_backends_titles_and_passes(three):
    page = three
    page.fill("#search", "cumsum OpenVINO")
    expect(page.locator("#heat-map tr")).to_have_text(["openvino", "aten::cumsum✗ 1/4"])
    for search in "reverse ADDS", "cumsum adds in reverse", "fusescan":
        follow(page, f"search={quote(search)}")
        assert texts(page, ".finding strong") == ["cumsum adds in reverse"]
    follow(page, "backend=openvino")
    for title in texts(page, ".finding strong"):
        follow(page, f"backend=openvino&search={quote(title)}")
        assert texts(page, ".finding strong") == [title] and "under these" not in page.inner_text(".finding")


def test_the_other_ops_of_a_title_open(three):
    row = finding(three, "turns NaN")
    row.locator("text=and 2 other ops").click()
    expect(row.locator(".ops")).to_be_focused()
    assert texts(row, ".ops button") == ["abs (1)", "cumsum (1)", "exp (1)", "relu (1)", "tanh (1)"]
    row.locator("text=tanh (1)").click()
    expect(three.locator("#checks .name")).to_have_text(["nodes/tanh_test.py::TestIt::test_nan"])


def test_quantized_tests_have_a_dtype_of_their_own(three):
    three.select_option("#dtype", "float32")
    assert "aten::add" in rows(three) and "quantized::add" not in rows(three)
    three.select_option("#dtype", "quantized")
    assert rows(three) == ["quantized::add"]


def test_the_focus_goes_to_what_was_opened_and_comes_back(three):
    page = three
    finding(page, "adds in reverse").locator("summary").press("Enter")
    lister = page.locator("text='List its checks'")
    page.keyboard.press("Tab")
    expect(lister).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("#check-list h2")).to_be_focused()
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    expect(page.locator("#checks summary").first).to_be_focused()
    page.go_back()
    expect(lister).to_be_focused()

    page.click("nav >> text=Ops")
    for key in "Tab", "ArrowDown", "ArrowRight", "ArrowRight":
        page.keyboard.press(key)
    assert page.evaluate("document.activeElement.title").startswith("aten::add on openvino")
    page.keyboard.press("Tab")
    assert not page.evaluate("document.activeElement.closest('#heat-map') !== null")


@pytest.mark.parametrize("width", [1280, 1010, 360])
def test_the_sticky_bar_covers_no_heading(three, width):
    three.set_viewport_size({"width": width, "height": 500})
    follow(three, "hide=empty,float64")
    covered = """() => {
      const links = [...document.querySelectorAll("nav a")];
      return [...links, ...links.toReversed()].filter((link) => {
        link.click();
        const heading = document.querySelector(`${link.hash} h2:focus`);
        const { left, top } = heading.getBoundingClientRect();
        return !heading.contains(document.elementFromPoint(left + 2, top + 2));
      }).map((link) => link.hash);
    }"""
    assert three.evaluate(covered) == []
    assert "hide=empty,float64" in three.url


def test_three_backends_stay_side_by_side_on_a_phone(three):
    three.set_viewport_size(PHONE)
    for selector in "#summary tbody th", "#heat-map thead th", "#heat-map tbody tr:first-child td":
        boxes = [each.bounding_box() for each in three.locator(selector).all()]
        assert len(boxes) == 3 and len({box["y"] for box in boxes}) == 1
        assert all(box["x"] >= 0 and box["x"] + box["width"] <= PHONE["width"] for box in boxes)
    three.click("#show-traits")
    finding(three, "adds in reverse").locator("summary").click()
    assert three.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


def test_a_finding_leads_to_its_twin_on_another_backend(three):
    expect(finding(three, "turns NaN").locator("small")).to_contain_text("also on onnxruntime, tvm")
    finding(three, "turns NaN").locator(".badge").click()
    three.click(".finding[open] button:text-is('tvm')")
    expect(three.locator("#findings-of-tvm [open] > summary")).to_be_focused()


def test_stages_passes_workarounds_and_files_are_shown(three, matrix):
    page, where = three, "the backend's optimiser, in FuseScan"
    page.select_option("#stage", "optimize")
    expect(page.locator(".finding small")).to_contain_text("stage: optimize (FuseScan) · has a workaround")
    page.click(".finding summary")
    assert texts(page, ".finding dd")[:2] == [where, "disable(['FuseScan'])"]
    page.click("#checks summary")
    [log] = (matrix / "openvino/compiles").iterdir()
    expect(page.locator("#checks code")).to_have_text(["disable(['FuseScan'])", f"compiles/{log.name}"])
    assert where in texts(page, "#checks dd") and log.read_text() not in page.content()


def test_known_and_waived_failures_say_why(three):
    page = three
    follow(page, "backend=tvm&verdict=expected")
    assert texts(page, "#summary td.number")[-2:] == ["2", "2"]
    expect(finding(page, "sin", "tvm").locator("small")).to_contain_text("expected")
    finding(page, "sin", "tvm").locator("summary").click()
    assert texts(page, ".finding dd")[0] == "ticket 12"
    assert [each.rpartition(" · ")[2] for each in texts(page, "#checks small")] == ["waived", "known"]


def test_an_address_outlives_the_page_and_the_order_and_place_of_the_runs(open_report, matrix, tmp_path):
    rerun = write_run(
        tmp_path / "rerun", [check("cos", verdict="error", message="no kernel", traits=[])], backend="tvm"
    )
    page = open_report(matrix / "tvm", rerun, matrix / "openvino")
    page.locator("#finding-lists > div").nth(1).locator("summary").click()
    choices = page.url.partition("#")[2]
    page = open_report(matrix / "openvino", rerun.rename(tmp_path / "moved"), matrix / "tvm", choices=choices)
    expect(page.locator("#finding-lists > div:has([open]) h3")).to_contain_text("moved")
    ids = page.locator(".finding").evaluate_all("rows => rows.map(row => row.id)")
    assert len(set(ids)) == len(ids) == 8


def test_an_address_reaches_a_finding_past_the_first_page(open_report, tmp_path):
    records = [check(f"op{each:03}", verdict="mismatch", traits=[], symptom=VALUES) for each in range(120)]
    page = open_report(write_run(tmp_path / "run", records), choices="search=op119")
    page.click(".finding summary")
    load(page, page.url.replace("search=op119&", ""))
    expect(page.locator(".finding[open] strong")).to_have_text("op119 gives wrong values")
    expect(page.locator(".finding[open] > summary")).to_be_in_viewport()
    page.fill("#search", "wrong")
    expect(page).to_have_url(re.compile("search=wrong&finding="))
    expect(page.locator("#search")).to_be_focused()


def test_markup_stays_text_in_an_incomplete_run(open_report, tmp_path):
    page = open_report(marked_up_run(tmp_path / "run"))
    page.click("#checks summary")
    expect(page.locator("pre")).to_have_text([MARKUP, MARKUP])
    page.click(".finding summary")
    expect(page.locator(".finding code")).to_have_text(MARKUP)
    expect(page.locator("[role=alert]")).to_contain_text(f"{MARKUP} is not a whole run")
    assert page.locator("img").count() == 0


def test_a_private_reproducer_is_named_and_left_out(open_report, tmp_path):
    record = check(verdict="mismatch", private=True)
    page = open_report(write_run(tmp_path / "run", [record], reproducer=lambda _: "weights"))
    page.click(".finding summary")
    expect(page.locator(".finding dd").last).to_have_text(f"{record.repro} (in the run folder, not in this page)")
    expect(page.locator(".finding .actions button")).to_have_text(["List its checks", "Copy link"])


def test_the_map_and_the_summary_agree_with_coverage(open_report, tmp_path):
    draw = random.Random(0)
    records = [
        check(
            " ".join(f"op{each}" for each in draw.sample(range(70), draw.choice([1, 1, 1, 2]))),
            f"case{case}",
            draw.choices(list(Verdict), [16 if each is Verdict.PASS else 1 for each in Verdict])[0],
            dtype=draw.choice(["float32", "float16"]),
            traits=draw.choice([[], [], ["non_finite"], ["subnormal"], ["large", "subnormal"]]),
        )
        for case in range(300)
    ]
    records += [check(f"only_{verdict}", verdict=verdict) for verdict in Verdict]
    [summary] = summarize_runs(read_runs([write_run(tmp_path / "run", records)]))
    page = open_report(tmp_path / "run")
    assert texts(page, "#summary td.number")[:8] == [str(summary.statuses[status]) for status in MEANINGS]
    assert all(summary.statuses[status] for status in MEANINGS)
    settings = {"only=ordinary": {"trait": "ordinary"}, "dtype=float16": {"dtype": "float16"}, "": {}}
    for choices, setting in settings.items():
        follow(page, choices)
        tallies = [summary.tallies[op].only(**setting) for op in rows(page)]
        counts = [f" {each.outcomes[Status.RIGHT]}/{each.outcomes.total()}" * bool(each.cells) for each in tallies]
        cells = [SYMBOLS[tally.look] + count for tally, count in zip(tallies, counts, strict=True)]
        assert texts(page, "#heat-map tbody td") == cells


def test_released_folders_and_a_model_are_drawn(open_report):
    page = open_report(RELEASED)
    expect(page.locator(".model-culprit h3")).to_have_text("aten::tanh: mismatch")
    assert page.locator(".model-map span").count() == 2 and page.locator(".finding").count() > 4
    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    page.select_option("#backend", index=1)
    expect(page.locator(".model")).to_be_hidden()
    page.select_option("#backend", label="backends.py:model on interpreter")
    expect(page.locator(".model")).to_be_visible()


def test_kernels_are_the_rows_of_a_kernel_run(open_report, tmp_path):
    def trial(kernel, name, verdict="pass", **fields):
        return check("add linear", verdict=verdict, test=f"kernel::{kernel}::{name}", placement={}, traits=[], **fields)

    records = [
        trial("good", "example", example="good(x=float32[16, 8])"),
        trial("dir/bad one", "example"),
        trial("dir/bad one", "mismatch", "mismatch", symptom=VALUES, condition="when x is not contiguous"),
        check("", verdict="error", test="kernel::broken::load", capture="none", message="no ModelNew"),
    ]
    page = open_report(write_run(tmp_path / "run", records, command="kernel", backend="kernel"))
    expect(page.locator("#ops h2")).to_contain_text("Kernels 3 of 3")
    cells = ["kernel::broken! 0/1", "kernel::dir/bad one✗ 1/2", "kernel::good✓ 1/1"]
    assert texts(page, "#heat-map tbody tr") == cells
    assert texts(page, ".finding strong")[0] == "dir/bad one gives wrong values when x is not contiguous"
    assert "kernel · good(x=float32[16, 8])" in texts(page, "#checks small")
    page.click("#heat-map .wrong")
    expect(load(page, page.url).locator("#checks .check")).to_have_count(2)


def test_a_disagreement_of_captures_shows_the_checks_of_the_chosen_dtype(open_report, tmp_path):
    records = [
        check(verdict=verdict, capture=capture, dtype=dtype, capture_matches=True)
        for capture, verdict in (("trace", "mismatch"), ("export", "pass"))
        for dtype in ("float32", "float16")
    ]
    page = open_report(write_run(tmp_path / "run", records))
    for dtype in "float32", "float16":
        page.select_option("#dtype", dtype)
        page.click("text=1 The backend is to blame")
        page.click("#disagreements .check summary")
        sides = [f"mine · {capture} · {dtype}" for capture in ("trace", "export")]
        expect(page.locator("#disagreements small")).to_have_text([f"mine · {dtype}", *sides])


def test_filter_open_a_failure_and_read_its_reproducer(open_report, tmp_path):
    page = open_report(two_backends(tmp_path))
    expect(page.locator("#check-count")).to_have_text("22 of 22")
    page.fill("#search", "RELU")
    expect(page.locator("#heat-map tbody button")).to_have_text(["aten::relu", "✓ 6/6", "✗ 1/2"])
    page.select_option("#dtype", "float32")
    expect(page.locator("#heat-map tbody button")).to_have_text(["aten::relu", "✓ 3/3", "✓ 1/1"])
    page.click("#clear")
    page.click("#heat-map .wrong")
    expect(page.locator("#checks .badge")).to_have_text(["✗ mismatch", "✓ pass"])
    page.locator("#checks summary").first.click()
    expect(page.locator(".message")).to_have_text("got 0, eager nan")
    expect(page.locator(".reproducer")).to_have_text("import torch  # nodes/relu_test.py::TestIt::test_nan")
    with page.expect_download() as download:
        page.click("text=Save reproducer")
    assert download.value.path().read_text().startswith("import torch")


def test_the_plot_the_captures_and_the_filter_for_new_failures(open_report, tmp_path):
    page = open_report(two_backends(tmp_path))
    page.locator("figure", has_text="theirs").locator("button", has_text="≤50%").click()
    expect(page.locator("#checks small")).to_have_text(["theirs · trace · float32 · 40% of budget"])
    page.click("#disagreements summary")
    expect(page.locator("#disagreements .badge")).to_have_text(["trace: ∅ unsupported", "export: ✓ pass"])
    page.select_option("#verdict", "unexpected")
    expect(page.locator("#checks .badge")).to_have_text(["✗ mismatch"])


def test_a_large_run_is_drawn_a_page_at_a_time_and_each_op_keeps_a_reproducer(open_report, tmp_path, monkeypatch):
    monkeypatch.setattr(page_module, "ALL_REPRODUCERS_BYTES", 1)
    records = [check("add", f"{case:03}", "error") for case in range(250)] + [check("tanh", verdict="error")]
    page = open_report(write_run(tmp_path / "run", records, reproducer=lambda record: record.ops[0]))
    page.click("text=Show more (151 left)")
    expect(page.locator("#checks .check")).to_have_count(200)
    expect(page.locator("#checks summary").nth(100)).to_be_focused()
    page.locator("#checks summary").last.click()
    expect(page.locator("#checks dd").last).to_contain_text("in the run folder, not in this page")
    page.click("#heat-map [title='aten::tanh']")
    page.click("#checks summary")
    expect(page.locator(".reproducer")).to_have_text("aten::tanh")


def test_a_run_with_no_checks_still_opens(open_report, tmp_path):
    expect(open_report(write_run(tmp_path / "run", [])).locator("#checks")).to_have_text("No check fits the filters.")


def test_the_page_opens_on_findings_side_by_side_and_holds_no_path(open_report, tmp_path):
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
    theirs.locator("text='List its checks'").click()
    page.click("#checks summary")
    expect(page.locator(".message")).to_have_text("at .../k.py:3")
    assert "a user" not in page.content()

    relu = page.locator("#heat-map tr", has_text="relu").locator("td")
    expect(relu).to_have_text(["△ 1/2"] * 2)
