"""What the ops of a model got wrong only while they shared a compile."""

from collections.abc import Collection

from lowering_tests.common.verdicts import Verdict
from lowering_tests.model.diagnosis import Diagnosis
from lowering_tests.model.findings import test_of
from lowering_tests.model.text import ModelReport
from lowering_tests.run.lifecycle import RunLog
from lowering_tests.run.session import Session


def add_shared_faults(
    report: ModelReport, diagnosis: Diagnosis, run: Session, allow: Collection[Verdict], log: RunLog
) -> None:
    names = {trial.result.case: test_of(trial) for trial in diagnosis.alone.values()}
    # A reproducer would hold the weights of the whole batch, and the same command makes the same batches again.
    for record, _ in run.shared_records(lambda case: names.get(case, "model::conversion"), with_reproducers=False):
        log.add(record)
        report.notes.append(f"{record.test}: {record.message.splitlines()[0]}")
        if not record.waived and record.verdict not in (*allow, *report.findings):
            report.findings.insert(0, record.verdict)
