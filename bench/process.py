"""A library's timing process, seen from outside."""

import pickle
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from bench.environment import environment
from bench.records import Job, Measurement


class TimingProcess:
    """Runs jobs in ``bench.worker``, and turns its death into a measurement with an error.

    The process is stopped between jobs, because idle BLAS and OpenMP threads spin for a while and
    would take cores from the next library.
    """

    def __init__(self, library: str, hold_to_avx2: bool) -> None:
        self._log = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, "-m", "bench.worker", library],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            cwd=Path(__file__).parent.parent,
            env=environment(library, hold_to_avx2),
        )
        self._ready = False
        self._error = ""

    def wait_until_ready(self) -> None:
        """Block until the library is imported, or has failed to import."""
        if not self._ready:
            self._receive()
            self._ready = True

    def run(self, job: Job, with_sse: bool) -> Measurement:
        """Run a job once."""
        self.wait_until_ready()
        if self._error:
            return Measurement(error=self._error)
        assert self._process.stdin
        self._process.send_signal(signal.SIGCONT)
        with suppress(BrokenPipeError):  # The missing reply reports it.
            pickle.dump((job, with_sse), self._process.stdin)
            self._process.stdin.flush()
        return self._receive()

    def close(self) -> None:
        """End the process."""
        self._process.kill()
        self._process.communicate()
        self._log.close()

    def _receive(self) -> Measurement:
        assert self._process.stdout
        try:
            measurement: Measurement = pickle.load(self._process.stdout)
        except EOFError:
            self._error = self._cause_of_death()
            return Measurement(error=self._error)
        self._process.send_signal(signal.SIGSTOP)
        return measurement

    def _cause_of_death(self) -> str:
        status = self._process.wait()
        if status < 0:
            return f"crashed ({signal.Signals(-status).name})"
        self._log.seek(0)
        last_line = self._log.read().strip().rpartition("\n")[2]
        missing = "ModuleNotFoundError" in last_line or "PackageNotFoundError" in last_line
        return f"{'not installed' if missing else 'crashed'} ({last_line})"
