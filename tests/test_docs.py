"""The README and each reader's page print what they say, and every command and link in the manual is valid."""

import importlib.util
import itertools
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, command, stored_records

from lowering_tests import cli

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def squeezed(text):
    return " ".join(text.split())


@pytest.mark.parametrize(
    "page", ["README.md", "docs/compilers.md", "docs/devices.md", "docs/models.md", "docs/kernels.md"]
)
@pytest.mark.vendor
def test_the_page_prints_what_it_says(page, tmp_path):
    """`sh` blocks install things or take long, so they are only parsed, below."""
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    ran = 0
    for language, text in BLOCK.findall((ROOT / page).read_text()):
        assert language in ("python", "console", "sh", "text")
        if language == "python":
            (tmp_path / text.splitlines()[0].removeprefix("# ")).write_text(text)
        for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:] if language == "console" else ():
            line, _, said = step.partition("\n")
            if "TRITON" in line and not importlib.util.find_spec("triton"):
                continue
            done = subprocess.run(
                f"{{ {line}; }} 2>&1", shell=True, cwd=tmp_path, env=environment, capture_output=True, text=True
            )
            pattern = ".*".join(re.escape(squeezed(part)) for part in said.split("..."))
            assert re.fullmatch(pattern, squeezed(done.stdout)), f"{line}\n{done.stdout}"
            ran += 1
    assert ran


def test_every_command_in_a_block_parses():
    blocks = [text for page in PAGES for language, text in BLOCK.findall(page.read_text()) if language == "sh"]
    lines = [shlex.split(line, comments=True) for text in blocks for line in text.splitlines()]
    lines = [list(itertools.dropwhile(lambda word: "=" in word, words)) for words in lines]
    commands = [words[1:] for words in lines if words and words[0].endswith("lowering-tests")]
    assert len(commands) > 8
    for words in commands:
        assert cli.parse(words).command == words[0]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", BLOCK.sub("", page.read_text())):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), flags=re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings], target


@pytest.mark.vendor
def test_the_manuals_adapter_is_short_and_works(tmp_path):
    example = ROOT / "examples/export_backend.py"
    source = example.read_text()
    assert len(source.splitlines()) <= 30
    assert source.partition('"""\n\n')[2] in (ROOT / "docs/compilers.md").read_text()
    words = "run", "nodes/tanh_test.py", "--quick", "--dtype", "float32", "--backend", f"{example}:Reference"
    assert command(*words, "--out", "out", cwd=tmp_path).returncode == 0
    assert {record["verdict"] for record in stored_records(tmp_path / "out")} == {"pass"}
