"""What the ops of a model got wrong only while they shared a compile."""

from collections.abc import Collection

from lowering_tests.model.diagnosis import Diagnosis
from lowering_tests.model.findings import test_of
from lowering_tests.model.report import ModelReport
from lowering_tests.run.lifecycle import Ledger
from lowering_tests.run.session import Session
from lowering_tests.verdicts import Verdict


def add_shared_faults(
    report: ModelReport, diagnosis: Diagnosis, run: Session, allow: Collection[Verdict], ledger: Ledger
) -> None:
    names = {trial.result.case: test_of(trial) for trial in diagnosis.alone.values()}
    # A reproducer would hold the weights of the whole batch, and the same command makes the same batches again.
    for record, _ in run.shared_records(lambda case: names.get(case, "model::conversion"), with_reproducers=False):
        ledger.add(record)
        report.notes.append(f"{record.test}: {record.message.splitlines()[0]}")
        if not record.waived and record.verdict not in (*allow, *report.findings):
            report.findings.insert(0, record.verdict)
