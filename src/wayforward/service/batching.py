"""The queue. Requests that arrive while the model is busy are answered together, by its next call."""

import threading
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field

from wayforward.errors import ModelError
from wayforward.service.capacity import Capacity
from wayforward.service.logs import log_failure
from wayforward.service.questions import Question, Record
from wayforward.service.refusals import busy
from wayforward.service.rows import Cells, RowReader


@dataclass(frozen=True, eq=False)
class Job:
    question: Question
    rows: list[Cells]
    records: Future[list[Record]] = field(default_factory=Future)

    @property
    def work(self) -> int:
        return len(self.rows) * self.question.work_a_row


class Batcher:
    """Any thread may submit. One thread does the work, so the model need not be thread-safe."""

    def __init__(self, reader: RowReader, capacity: Capacity) -> None:
        self._reader, self._capacity = reader, capacity
        self._waiting: list[Job] = []
        self._changed = threading.Condition()
        self._closed = False

    def submit(self, question: Question, rows: list[Cells]) -> Future[list[Record]]:
        job = Job(question, rows)
        with self._changed:
            self._waiting = [other for other in self._waiting if not other.records.cancelled()]
            if job.work + sum(other.work for other in self._waiting) > self._capacity.max_waiting_work:
                raise busy()
            self._waiting.append(job)
            self._changed.notify()
        return job.records

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()

    def work_until_closed(self) -> None:
        while self._wait():
            self._answer([job for job in self._take() if job.records.set_running_or_notify_cancel()])

    def _wait(self) -> bool:
        with self._changed:
            while not self._waiting and not self._closed:
                self._changed.wait(0.2)  # Python handles a signal that reached another thread only on waking.
            return bool(self._waiting)

    def _take(self) -> list[Job]:
        """The oldest job, and as many that ask the same as one full request's work allows."""
        with self._changed:
            taken, left, work = self._waiting[:1], [], self._waiting[0].work
            for job in self._waiting[1:]:
                if job.question.key == taken[0].question.key and work + job.work <= self._capacity.max_work:
                    taken.append(job)
                    work += job.work
                else:
                    left.append(job)
            self._waiting = left
        return taken

    def _answer(self, jobs: list[Job]) -> None:
        """A job that would change the others' dtypes, or makes their call fail, gets a call of its own."""
        try:
            if len(jobs) > 1 and len(sharing := self._able_to_share(jobs)) > 1:
                self._answer_together(sharing)
        except Exception:
            pass  # Whichever job caused it raises again below, alone.
        for job in jobs:
            if not job.records.done():
                try:
                    job.records.set_result(self._records(job.question, job.rows))
                except Exception as error:
                    job.records.set_exception(error)

    def _able_to_share(self, jobs: list[Job]) -> list[Job]:
        if self._reader.keep_their_dtypes(_rows_of(jobs)):
            return jobs
        half = len(jobs) // 2
        return self._able_to_share(jobs[:half]) + self._able_to_share(jobs[half:]) if half else []

    def _answer_together(self, jobs: list[Job]) -> None:
        records, start = jobs[0].question.answer(self._reader.frame(_rows_of(jobs))), 0
        for job in jobs:
            job.records.set_result(records[start : start + len(job.rows)])
            start += len(job.rows)

    def _records(self, question: Question, rows: list[Cells]) -> list[Record]:
        """Rows that fail are halved until the one to blame is alone. A faulty model is no row's fault."""
        try:
            return question.answer(self._reader.frame(rows))
        except (ModelError, MemoryError):
            raise
        except Exception as error:
            if question.unreadable is None:
                raise
            if len(rows) == 1:
                log_failure(error)
                return [question.unreadable(f"The row could not be processed: {type(error).__name__}.")]
        half = len(rows) // 2
        return self._records(question, rows[:half]) + self._records(question, rows[half:])


def _rows_of(jobs: Sequence[Job]) -> list[Cells]:
    return [row for job in jobs for row in job.rows]
