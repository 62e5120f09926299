"""The files of jobs: large results, and what the parts of a running job hand to each other.

A file's name begins with its job and attempt. It is wanted while that attempt runs, and for as long as a stored result
names it. Workers may write one at any moment and any process may die, so unwanted files are found by listing the store.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from service.errors import Unavailable
from service.execution.integrity import DamagedFile
from service.execution.result_files import ResultFiles
from service.execution.spool import ResultLost, StoredFile
from service.storage.files import Files
from service.storage.queue import JobRecord, Queue

# Every job's id begins with this, and no upload's file does.
JOB_PREFIX = "job_"
FILES_PER_QUERY = 1000


def file_prefix(job_id: str, attempt: int) -> str:
    return f"{job_id}.{attempt}."


class Results:
    def __init__(self, queue: Queue, files: Files) -> None:
        self._queue = queue
        self._files = files

    @contextmanager
    def holding(self, job: JobRecord, *files: StoredFile) -> Iterator[None]:
        """Within this block, these files of a job's result are in the local folder."""
        try:
            with self._files.holding([file.name for file in files]):
                yield
        except DamagedFile:
            self._queue.get(job.id)  # raises if the job has been deleted meanwhile
            raise ResultLost from None

    def open_json(self, job: JobRecord, result: ResultFiles) -> IO[bytes]:
        """The JSON of a large result. Once it is open, deleting the job does not cut it short."""
        with self.holding(job, result.json):
            with suppress(DamagedFile):
                return result.json.open(self._files.folder)
            self._files.fetch_again(result.json.name)  # the damage may be in a local copy alone
            return result.json.open(self._files.folder)

    def delete_job(self, id: str) -> None:
        self._queue.delete(id)
        self.tidy_job(id)

    def tidy_job(self, id: str) -> None:
        """Remove a job's unwanted files now if that can be done. If not, a later `remove_unwanted` finds them."""
        with suppress(Unavailable):
            self.remove_unwanted(id)

    def remove_unwanted(self, job_id: str | None = None) -> None:
        """Remove the files that nothing needs any more: those of one job, or of all."""
        names = self._files.names(f"{job_id}." if job_id else JOB_PREFIX)
        for start in range(0, len(names), FILES_PER_QUERY):
            self._remove_unwanted_among(names[start : start + FILES_PER_QUERY])

    def _remove_unwanted_among(self, names: list[str]) -> None:
        # Asked after the listing, so the attempt that wrote any of these files has begun, and the database knows it.
        running, kept = self._queue.file_owners(list({name.partition(".")[0] for name in names}))
        prefixes = tuple(file_prefix(id, attempt) for id, attempt in running)
        for name in names:
            if name not in kept and not name.startswith(prefixes):
                self._files.remove(name)
