"""The backend gets a secret option's value, and nobody else does."""

import json
import os
import shutil

import pytest
from support import RELEASED, command, python, stored_header, stored_records, unpacked_page, write_file

from lowering_tests import cli

SECRET = "sk-4f9a/27c1"
ADAPTER = """
    import hashlib, json
    from lowering_tests import Backend

    class Service(Backend):
        name = "service"
        default_options = {"api-key": "", "options": "{}", "max_tokens": "1"}

        def compile(self, graph, example_inputs):
            key, token = self.options["api-key"], json.loads(self.options["options"])["authToken"]
            print("connecting with", key)
            verdict = "over quota" if key[::-1] == "1c72/a9f4-ks" and token[::-1] == "2retnuh" else "unknown"
            raise RuntimeError(f"{'.' * 280}{key} and {token!r} are {verdict}{'.' * 600}{verdict}")
"""
OPTIONS = [
    *("--backend", "adapter.py:Service", "--backend-option", f"api-key={SECRET}"),
    *('--backend-option=options={"authToken": "hunter2"}', "--backend-option", "max_tokens=4096"),
]


def leaks(folder, *texts):
    files = [path.read_text(errors="replace") for path in folder.rglob("*") if path.is_file()]
    return [text for text in (*files, *texts) if SECRET[:6] in text or "hunter2" in text]


def test_a_run_stores_and_shows_no_secret(tmp_path):
    write_file(tmp_path / "adapter.py", ADAPTER)
    words = ["run", "--op", "relu", "--quick", "--capture", "trace", "-v", *OPTIONS, "--out", "out"]
    done = command(*words, "--junitxml", "junit.xml", "--known", "known.toml", "--update-known", cwd=tmp_path)
    record = stored_records(tmp_path / "out")[0]
    assert "over quota" in record["message"] and not leaks(tmp_path, done.stdout, done.stderr)
    options = stored_header(tmp_path / "out")["backend_options"]
    assert (options["api-key"], options["options"], options["max_tokens"]) == ("***", '{"authToken": "***"}', "4096")
    environment = {"LOWERING_TESTS_API_KEY": SECRET, "LOWERING_TESTS_OPTIONS_AUTHTOKEN": "hunter2"}
    assert "over quota" in python(tmp_path / "out" / record["repro"], cwd=tmp_path, env=environment).stderr


def test_nor_does_a_model_check(tmp_path):
    write_file(tmp_path / "adapter.py", ADAPTER)
    write_file(tmp_path / "model.py", "import torch\ndef target(): return torch.nn.ReLU().eval(), (torch.randn(3),)")
    done = command("model", "model.py:target", *OPTIONS, "--out", "out", cwd=tmp_path)
    assert "over quota" in done.stdout and "api-key=***" in done.stdout
    assert not leaks(tmp_path, done.stdout, done.stderr)


def test_nor_does_a_reader_of_an_older_folder(tmp_path, capsys):
    released = RELEASED / "d97fa16/run"
    old = shutil.copytree(released, tmp_path / "old")
    given = {"backend_options": {"provider.API_KEY": SECRET}, "arguments": ["--backend-option=other.password=hunter2"]}
    (old / "run.json").write_text(json.dumps(stored_header(old) | given))
    records = [record | {"message": f"bad key {SECRET}", "example": None} for record in stored_records(old)]
    (old / "results.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    for script in (old / "repro").iterdir():
        script.write_text(f"{script.read_text()}\nOPTIONS = {given['backend_options']}\n")
    page = tmp_path / "shown/page.html"
    for words in ["report", old, "--html", page], ["report", old], ["triage", old], ["diff", released, old]:
        cli.main(list(map(str, words)))
    assert not leaks(page.parent, unpacked_page(page), *capsys.readouterr())


@pytest.mark.parametrize(
    ("key", "value", "shown"),
    [
        *[(key, "x", "***") for key in ("TOKEN", "hf-token", "authToken", "a.APIKey", "api key", "clientsecret")],
        *[(key, "123456", "***") for key in ("token", "db_password", "token_string")],
        *[(key, "4096", "4096") for key in ("max_tokens", "maxNewTokens", "pad_token_id", "tokenizer", "key")],
        ("api_tokens", "abc,def", "***"),
        ("use_auth_token", "true", "true"),
        ("options", "{'a': {'secret': 'xy', 'n': 3}}", "{'a': {'secret': '***', 'n': 3}}"),
        ("url", "localhost/run?token=abcdef&n=1", "localhost/run?token=***&n=1"),
    ],
)
def test_which_options_are_secret(key, value, shown):
    from lowering_tests.errors.masking import masked_option

    assert masked_option(key, value) == shown


@pytest.mark.parametrize("secret", ["plain-secret", "quo\"te's\\ é", "12345678"])
def test_a_script_gets_the_very_same_values_from_the_environment(secret, monkeypatch):
    from lowering_tests.errors.masking import Secrets

    values = [secret, f"Bearer {secret}", json.dumps({"token": secret}), 12345678]
    script = Secrets({"token": secret}).script(f"# with {secret}\nvalues = {values!r}\n")
    monkeypatch.setitem(os.environ, "LOWERING_TESTS_TOKEN", secret)
    exec(script, names := {})
    assert names["values"] == values and secret[:3] not in script
