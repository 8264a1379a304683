"""`lowering-tests report`: an HTML page or a Markdown table."""

import argparse
import sys
from pathlib import Path

from lowering_tests.common.verdicts import Mode
from lowering_tests.errors import UsageError
from lowering_tests.records.folder import OWN_FILES
from lowering_tests.records.reader import MODEL_FILE, add_folders_argument, read_runs
from lowering_tests.records.wording import printable
from lowering_tests.reports.markdown import render_markdown
from lowering_tests.reports.page import render_page
from lowering_tests.reports.summary import summarize_runs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_folders_argument(parser)
    parser.add_argument("--html", type=Path, metavar="FILE", help="write one self-contained page")
    parser.add_argument(
        "--markdown", type=Path, metavar="FILE", help="write Markdown; with neither option it goes to standard output"
    )


def execute(arguments: argparse.Namespace) -> int:
    outputs = [(arguments.html, render_page), (arguments.markdown, render_markdown)]
    outputs = [(path, render) for path, render in outputs if path]
    if len({path.resolve() for path, _ in outputs}) < len(outputs):
        raise UsageError("--html and --markdown name the same file")
    for path, _ in outputs:
        if path.name in (*OWN_FILES, MODEL_FILE):
            raise UsageError(f"{path} has the name of a run's own file; choose another")
    summaries = summarize_runs(read_runs(arguments.folders))
    for summary in summaries:
        for problem in summary.run.problems if summary.run.mode == Mode.FORWARD else ():
            print(printable(f"warning: {summary.run.label}: {problem}"), file=sys.stderr)
    if not outputs:
        # As bytes, because a pipe may have an encoding that lacks the symbols.
        sys.stdout.buffer.write(render_markdown(summaries).encode())
    for path, render in outputs:
        text = render(summaries)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8", errors="backslashreplace")
        except OSError as error:
            raise UsageError(f"cannot write {path}: {error.strerror}") from None
        print(f"wrote {path}")
    return 0
