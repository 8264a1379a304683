"""`lowering-tests run` and the pytest plugin, as users call them."""

import shutil
from xml.etree import ElementTree

import pytest
from support import ROOT, command, python, stored_header, stored_records, write_file

from lowering_tests.backends import registry
from lowering_tests.cli import main
from lowering_tests.common.verdicts import Verdict
from lowering_tests.errors import UsageError
from lowering_tests.records.record import Record
from lowering_tests.records.writer import RunWriter, package_versions

TINY = ROOT / "examples" / "tiny_backend.py"


@pytest.mark.slow
def test_the_example_backend_works_from_a_file_outside_the_package(tmp_path):
    shutil.copy(TINY, tmp_path)
    arguments = ["--backend", "tiny_backend.py:TinyBackend", "--out", "out", "--junitxml", "junit.xml", "-n", 0]
    tests = ["nodes/relu_test.py", "nodes/cos_test.py", "--capture", "trace", "--dtype", "float32"]
    result = command("run", *tests, *arguments, cwd=tmp_path)
    assert result.returncode == 1
    records = {record["test"]: record for record in stored_records(tmp_path / "out")}
    assert records["nodes/relu_test.py::TestRelu::test_ordinary"]["verdict"] == "pass"
    assert records["nodes/cos_test.py::TestCos::test_ordinary"]["verdict"] == "fallback"
    # `fmax` drops NaN.
    lost_nan = records["nodes/relu_test.py::TestRelu::test_input_nan"]
    assert "1. relu turns NaN into 0\n" in result.stdout
    assert lost_nan["message"].startswith("3 of 67 elements differ in NaN")
    assert f"reproduce: python out/{lost_nan['repro']}" in result.stdout
    assert "utils.py" not in result.stdout

    reproduced = python(tmp_path / "out" / lost_nan["repro"], cwd=ROOT)
    assert "AssertionError: Tensor-likes are not close" in reproduced.stderr
    header = stored_header(tmp_path / "out")
    assert (header["format"], header["complete"], header["backend"], header["seed"]) == (2, True, "tiny", 0)
    verdicts = {each.get("value") for each in ElementTree.parse(tmp_path / "junit.xml").iter("property")}
    assert {"pass", "mismatch", "fallback"} <= verdicts


def test_known_failures_are_strict(tmp_path):
    run = [
        "run",
        "nodes/relu_test.py",
        "-k",
        "input_nan or ordinary",
        "--capture",
        "trace",
        "--known",
        "known.toml",
    ]
    on_tiny = [*run, "--backend", f"{TINY}:TinyBackend"]
    assert command(*on_tiny, "--update-known", cwd=tmp_path).returncode == 0
    result = command(*on_tiny, cwd=tmp_path)
    assert (result.returncode, "1 xfailed" in result.stdout) == (0, True)
    result = command(*run, cwd=tmp_path)
    assert (result.returncode, "it passes now" in result.stdout) == (1, True)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--backend", "onxruntime"], "Did you mean onnxruntime"),
        (["--op", "avg_pol2d"], "Did you mean avg_pool2d"),
        (["--op", "sin", "--backend", "broken.py:backend"], "broken.py:1: import no_such_vendor"),
        (["--op", "sin", "--backend-option", "devise=cpu"], "no option 'devise'. Did you mean device"),
        (["--known", "broken.py"], "broken.py"),
        (["--capture", "scrypt"], "Did you mean script"),
        (["--shard", "4/3"], "I from 1 to N"),
        (["no_such_test.py"], "there is no file or folder"),
        (["nodes/sin_test.py", "-k", "nothing_like_this"], "the selection holds no test"),
    ],
)
def test_wrong_usage_names_the_cause_and_writes_nothing(tmp_path, arguments, words):
    write_file(tmp_path / "broken.py", "import no_such_vendor\n")
    result = command("run", *arguments, "--out", "out", cwd=tmp_path)
    assert result.returncode == 2
    assert words in result.stderr
    assert "Traceback" not in result.stdout + result.stderr
    assert not (tmp_path / "out").exists()


def test_a_missing_extra_names_the_install_command(monkeypatch, capsys):
    monkeypatch.setitem(registry.BUILT_IN, "tvm", registry.BUILT_IN["tvm"]._replace(modules=("no_such_vendor",)))
    with pytest.raises(UsageError, match=r'pip install "\.\[tvm\]"'):
        registry.load("TVM")
    assert main(["backends"]) == 0
    assert 'needs pip install ".[tvm]"' in capsys.readouterr().out


def test_every_way_of_naming_a_backend(tmp_path, monkeypatch):
    shutil.copy(TINY, tmp_path / "shipped_backend.py")
    information = tmp_path / "shipped-1.0.dist-info"
    information.mkdir()
    write_file(information / "METADATA", "Name: shipped\nVersion: 1.0\n")
    write_file(information / "entry_points.txt", "[lowering_tests.backends]\nchip = shipped_backend:TinyBackend\n")
    monkeypatch.syspath_prepend(tmp_path)
    for spec in "chip", "shipped_backend:TinyBackend", f"{TINY}:TinyBackend":
        assert registry.load(spec).name == "tiny"
    assert registry.load("Interpreter").name == "interpreter"
    with pytest.raises(UsageError, match="Did you mean TinyBackend"):
        registry.load(f"{TINY}:TinyBakend")


def test_plain_pytest_takes_the_options_and_backend_name(tmp_path):
    write_file(
        tmp_path / "own_test.py",
        """
        import torch

        from lowering_tests import utils


        def test_cos():
            utils.run_comparison_tests(torch.nn.Sigmoid(), torch.randn(3), {"sigmoid"})


        def test_broken():
            raise KeyError("before any check")
        """,
    )
    environment = {"BACKEND_NAME": f"{TINY}:TinyBackend"}
    result = python("-m", "pytest", "own_test.py", "--allow", "fallback", "--out", "out", cwd=tmp_path, env=environment)
    assert "1 failed, 1 xfailed" in result.stdout
    assert [
        (each["test"], each["backend"], each["dtype"], each["verdict"]) for each in stored_records(tmp_path / "out")
    ] == [
        ("own_test.py::test_cos", "tiny", "float32", "fallback"),
        ("own_test.py::test_cos", "tiny", "float16", "fallback"),
        ("own_test.py::test_broken", "tiny", "none", "error"),
    ]


def test_an_unrelated_pytest_run_is_left_alone(tmp_path):
    write_file(tmp_path / "conftest.py", 'def pytest_addoption(parser):\n    parser.addoption("--backend")\n')
    write_file(
        tmp_path / "test_unrelated.py",
        """
        import sys


        def test_unrelated(request):
            assert request.config.getoption("--backend") == "postgres"
            assert "torch" not in sys.modules
            assert "lowering_tests.runner" not in sys.modules
        """,
    )
    only_ours = ["-m", "pytest", "--disable-plugin-autoload", "-p", "lowering_tests.plugin", "--backend", "postgres"]
    assert python(*only_ours, cwd=tmp_path).returncode == 0
    assert "unrecognized arguments: --quick" in python(*only_ours, "--quick", cwd=tmp_path).stderr


def test_help_imports_no_torch(tmp_path):
    script = (
        "import contextlib, sys\nfrom lowering_tests import cli\n"
        "for name in cli._COMMANDS:\n    with contextlib.suppress(SystemExit):\n        cli.main([name, '--help'])\n"
        "assert 'torch' not in sys.modules"
    )
    result = python("-c", script, cwd=tmp_path)
    assert result.returncode == 0, result.stderr


def test_a_run_folder_loses_only_what_an_earlier_run_wrote(tmp_path):
    header = {"versions": package_versions(())}
    writer = RunWriter(tmp_path, header)
    stale, edited = writer.add_file("repro/stale.py", "1"), writer.add_file("repro/edited.py", "2")
    writer.add(Record("a_test.py::test", "b", "trace", "float32", [], {}, Verdict.ERROR), "3")
    writer.finish()
    write_file(tmp_path / edited, "mine now")
    write_file(tmp_path / "repro" / "notes.txt", "mine")

    writer = RunWriter(tmp_path, header)
    with pytest.raises(UsageError, match="another run is writing"):
        RunWriter(tmp_path, header)
    assert writer.add_file(edited, "4") != edited
    writer.finish()
    assert not (tmp_path / stale).exists()
    assert [(tmp_path / name).read_text() for name in (edited, "repro/notes.txt")] == ["mine now", "mine"]
    assert not stored_records(tmp_path)

    write_file(tmp_path / "run.json", '{"another": "tool"}')
    with pytest.raises(UsageError, match="did not write"):
        RunWriter(tmp_path, header)


@pytest.mark.parametrize(
    ("words", "code", "note"),
    [
        (["--op", "tanh", "--op", "lgamma", "--quick"], 2, "no test checks aten::lgamma"),
        (["skipped_test.py"], 2, "every test was skipped"),
        (["skipped_test.py", "--shard", "1/1"], 2, "every test was skipped"),
    ],
)
def test_a_run_that_checks_nothing_of_what_was_asked_is_not_green(words, code, note, tmp_path):
    source = """
        import torch
        from lowering_tests import utils

        def test_noise():
            utils.compare_tracing_methods(lambda x: x + torch.rand_like(x), torch.randn(50))
    """
    write_file(tmp_path / "skipped_test.py", source)
    done = command("run", *words, "--no-isolation", "--capture", "trace", cwd=tmp_path)
    assert done.returncode == code and note in done.stdout


@pytest.mark.parametrize(
    ("words", "tests"),
    [
        (["nodes/sin_test.py", "--quick"], ["ordinary"]),
        (["nodes/sin_test.py", "--quick", "-k", "nan"], ["nan"]),
        (["nodes/sin_test.py::TestSin::test_input_nan", "--quick"], ["nan"]),
    ],
)
def test_quick_takes_the_ordinary_tests_of_those_that_were_asked_for(words, tests, tmp_path):
    command("run", *words, "--capture", "trace", "--dtype", "float32", "--out", "out", cwd=tmp_path)
    assert [record["test"].rpartition("_")[2] for record in stored_records(tmp_path / "out")] == tests
