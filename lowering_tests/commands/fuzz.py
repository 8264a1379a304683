"""`lowering-tests fuzz`: generated graphs of several ops, on a backend."""

import argparse
import contextlib
import itertools
import os
import time
from pathlib import Path

from lowering_tests.errors import UsageError
from lowering_tests.run.options import (
    add_options,
    add_workers,
    default_workers,
    duration,
    given,
    positive,
    quieten_torch,
)

_GRAPHS = 2000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--graphs",
        type=positive,
        metavar="N",
        help=f"how many to check (default: {_GRAPHS}, or no limit with --minutes)",
    )
    parser.add_argument("--minutes", type=duration, metavar="M", help="stop after this time")
    parser.add_argument(
        "--like",
        metavar="FILE.py:function",
        help="make near misses of your own block. The function returns (module, args), as for the model command",
    )
    add_options(parser, "backend", "backend-option", "op", "seed", "shard", "timeout", "allow", "waive", "skip")
    add_options(parser, "known", "update-known")
    add_options(parser, "remote", "precision", "grad", "out", "no-shortcuts", "no-diagnosis", "no-isolation")
    add_workers(parser)


def execute(arguments: argparse.Namespace) -> int:
    began = time.time()
    quieten_torch()
    from lowering_tests.known.update import update_known
    from lowering_tests.run.lifecycle import RunLog, started

    if arguments.like and given(arguments, "op"):
        raise UsageError("--like takes its ops from the block, so it does not go with --op")
    folder = Path(out) if (out := given(arguments, "out")) else None
    with started(arguments, echo=False) as run:
        # The backend loads while this process imports torch.
        run.engine.start()
        from lowering_tests.fuzz import campaign
        from lowering_tests.fuzz.graphs import check_ops
        from lowering_tests.run.progress import progress_bar

        check_ops(run.settings.ops)
        part, parts = map(int, (given(arguments, "shard") or "1/1").split("/"))
        graphs = arguments.graphs or (None if arguments.minutes else _GRAPHS)
        share = campaign.Share(
            graphs, arguments.minutes and began + 60 * arguments.minutes, part - 1, parts, arguments.like
        )
        wanted = default_workers(arguments) if arguments.workers is None else arguments.workers or 1
        workers = len(list(itertools.islice(share.chunks(), wanted)))
        if not workers:
            raise UsageError(f"this shard has no graphs, since shards take {campaign.CHUNK} at a time in turn")
        if arguments.like and (workers > 1 or folder):
            # A block that does not load must not cost the folder's earlier run.
            campaign.block_of(arguments.like)
        reading = filter(None, [arguments.like])
        log = RunLog(
            run, "fuzz", arguments.words, folder, reading, shard=[part, parts] if given(arguments, "shard") else None
        )
        account, total = campaign.Account(log), graphs and sum(map(len, share.chunks()))
        if workers > 1:
            run.close()
        shares = share.split(workers)
        reports = campaign.reports_of_workers(arguments, shares) if workers > 1 else campaign.reports(run, share)
        try:
            with log, contextlib.closing(reports), progress_bar() as bar:
                task = bar.add_task("0 found", total=total)
                for report in reports:
                    account.add(report)
                    bar.update(task, advance=1, description=f"{len(log.records)} found")
        finally:
            # Also after Ctrl-C.
            print(account.summary(run.backend.name, time.time() - began))
            if summary := log.summary(out):
                print(f"\n{summary}")
            if account.tests:
                print(f"a test for each finding: {os.path.join(out, 'findings')}")
    if not account.checked and not log.records:
        raise UsageError("no graph got as far as a verdict")
    if given(arguments, "update-known"):
        print(update_known(Path(given(arguments, "known")), log.records, full_run=False))
        return 0
    return int(any(not record.is_expected and record.verdict not in run.settings.allow for record in log.records))
