"""`utils/matrix.py`, with made-up runs in place of the backends."""

import runpy
from pathlib import Path

from made_up import check, write_run

from lowering_tests import cli

matrix = runpy.run_path(str(Path(__file__).parents[1] / "utils/matrix.py"))["main"]


def test_findings_make_the_page_and_a_backend_that_died_is_left_out_and_said(tmp_path, monkeypatch, capsys):
    runs = []

    def lowering_tests(*words):
        if words[0] == "report":
            return cli.main(list(map(str, words)))
        runs.append(words[1:-2])
        if words[-3] == "buggy":
            write_run(words[-1], [check(verdict="mismatch")], backend="buggy")
        return 1

    monkeypatch.setitem(matrix.__globals__, "_lowering_tests", lowering_tests)
    monkeypatch.setattr(matrix.__globals__["registry"], "installed", lambda: ["buggy", "dying"])
    write_run(tmp_path / "dying", [check()], backend="dying")
    assert matrix(["--out", str(tmp_path), "--op", "add"]) == 1
    assert runs == [("--op", "add", "--quick", "--backend", backend) for backend in ("buggy", "dying")]
    printed = capsys.readouterr()
    assert "did not finish: dying" in printed.err and "| `buggy` | 0 | 0 | 1 | 0 | 0 | 1 | 0 |" in printed.out
    table = (tmp_path / "matrix.md").read_text(encoding="utf-8")
    assert "buggy" in table and "dying" not in table and (tmp_path / "index.html").exists()
    assert matrix(["--out", str(tmp_path), "--backend", "buggy"]) == 0
