"""Workers, shards and batches give the records of a plain single run."""

import socket
import subprocess
import sys
import time

import pytest
from support import command, stored_records, write_file

BACKEND = """
    import pathlib

    import numpy as np
    import torch

    from lowering_tests import Unsupported
    from lowering_tests.backends.interpreter import Interpreter


    class Batching(Interpreter):
        '''Loses NaN, declines integers, and is wrong on every output of a large batch but the first three.'''

        batch_size = 8

        def compile(self, graph, example_inputs):
            with pathlib.Path(__file__).with_name("compiles").open("a") as log:
                log.write(".")
            if not all(each.is_floating_point() for each in example_inputs):
                raise Unsupported("floats only")
            run = super().compile(graph, example_inputs)

            def faulty(*inputs):
                arrays = [np.nan_to_num(each.numpy(), posinf=np.inf, neginf=-np.inf) for each in run(*inputs)]
                return [torch.from_numpy(np.asarray(each + (position > 5))) for position, each in enumerate(arrays)]

            return faulty
"""
SELECTION = ["run", "nodes/sin_test.py", "nodes/tanh_test.py", "--capture", "trace", "-k", "not sizes"]


def essence(*folders):
    records = [record for folder in folders for record in stored_records(folder) if record["kind"] != "shared_compile"]
    # Each process shrinks the first check of a finding that it meets.
    varying = dict.fromkeys(["seconds", "shrunk", "example", "at_fault"])
    return sorted((record | varying for record in records), key=lambda each: (each["test"], each["dtype"]))


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    write_file(folder / "batching.py", BACKEND)
    run(folder, "--no-shortcuts", "-n", 0, "--out", "single")
    assert {record["verdict"] for record in essence(folder / "single")} == {"pass", "mismatch", "unsupported"}
    return folder


def run(folder, *arguments):
    (folder / "compiles").write_text("")
    result = command(*SELECTION, "--backend", f"{folder / 'batching.py'}:Batching", *arguments, cwd=folder)
    assert result.returncode in (0, 1), result.stdout + result.stderr


def test_batches_save_compiles_and_change_no_record(project):
    run(project, "-n", 0, "--out", "batched")
    assert essence(project / "batched") == essence(project / "single")
    # Without --out, no compiles go to shrinking for a reproducer.
    run(project, "-n", 0)
    assert len((project / "compiles").read_text()) < len(essence(project / "single"))


@pytest.mark.slow
def test_three_shards_make_one_run(project):
    folders = [project / "shards" / str(index) for index in (1, 2, 3)]
    for folder in folders:
        run(project, "--shard", f"{folder.name}/3", "--out", folder)
    assert essence(*folders) == essence(project / "single")
    sizes = [len({record["test"] for record in stored_records(folder)}) for folder in folders]
    assert max(sizes) - min(sizes) <= 2
    # Only the shards have shared compiles, in which this backend is wrong.
    assert command("diff", "shards", "single", cwd=project).returncode == 0
    partial = command("coverage", *folders[:2], "--require", write_file(project / "ops.txt", "sin"), cwd=project)
    assert "3/3" in partial.stdout + partial.stderr


@pytest.mark.slow
def test_socket_workers_send_records_and_reproducers_back(project, tmp_path):
    servers, specs = [], []
    try:
        for _ in range(2):
            with socket.create_server(("127.0.0.1", 0)) as vacant:
                address = f"127.0.0.1:{vacant.getsockname()[1]}"
            log = tmp_path / f"{len(servers)}.log"
            with log.open("w") as output:
                serve = [sys.executable, "-u", "-m", "execnet.script.socketserver", address]
                servers.append(subprocess.Popen(serve, cwd=tmp_path, stdout=output, stderr=output))
            while "Accept" not in log.read_text():
                assert servers[-1].poll() is None, log.read_text()
                time.sleep(0.05)
            specs += ["--tx", f"socket={address}"]
        run(project, *specs, "--out", "remote")
    finally:
        for server in servers:
            server.kill()
            server.wait()
    assert essence(project / "remote") == essence(project / "single")
    remote, single = (
        {
            (record["repro"], record["shrunk"]): (folder / record["repro"]).read_text()
            for record in stored_records(folder)
            if record["repro"]
        }
        for folder in (project / "remote", project / "single")
    )
    in_both = remote.keys() & single.keys()
    assert in_both and all(remote[each] == single[each] for each in in_both)
