"""One child process: its lines of JSON, its messages, and its end."""

import json
import logging
import queue
import re
import subprocess
import sys
import tempfile
import threading
from collections.abc import Generator, Iterable, Mapping
from contextlib import suppress

from ._errors import DifferenceError, Error, InternalError, InterruptError, from_line
from ._results import Line

logger = logging.getLogger("scd2c")

_DIFFERENT = 3  # the exit code of a check that found something
_SECONDS_TO_NOTICE = 1
_SECONDS_TO_STOP = 30

# In a folder a message starts with its flow, and in a follower with the time.
_WARNING = re.compile(r"^((?:\S+Z )?(?:[^:]+: )?)warning: ")
_PROGRESS = re.compile(
    r": ([a-z -]+, \d+%|downloading|finding the types|reading|loading|checking)$|waiting for another"
)


def answers(
    command: list[str], environment: Mapping[str, str], stdin: str, progress: bool
) -> Generator[Line | Error, None, None]:
    """Runs the program, and yields each result and failure as it comes. Closing the generator stops the program."""
    with tempfile.TemporaryFile() as given:
        given.write(stdin.encode())
        given.seek(0)
        # The child stays in this process group, so that a scheduler which kills the task leaves no writer behind.
        child = subprocess.Popen(command, env=environment, stdin=given, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    assert child.stdout
    assert child.stderr
    # Threads only read. Logging and printing stay in the caller's thread, where a notebook knows the cell.
    lines: queue.SimpleQueue[tuple[bool, str | None]] = queue.SimpleQueue()
    readers = [
        threading.Thread(target=_read, args=(pipe, pipe is child.stdout, lines), daemon=True)
        for pipe in (child.stdout, child.stderr)
    ]
    messages, failed, open_pipes = _Messages(progress), False, len(readers)
    try:
        for reader in readers:
            reader.start()
        while open_pipes:
            is_result, text = lines.get()
            if text is None:
                open_pipes -= 1
            elif not is_result:
                messages.tell(text)
            elif "error" in (line := json.loads(text)):
                failed = True
                yield from_line(line)
            else:
                yield line
        child.wait()
    except KeyboardInterrupt:
        # From a terminal the child has the signal too, and a second one would cut its cleaning up short.
        with suppress(subprocess.TimeoutExpired):
            child.wait(_SECONDS_TO_NOTICE)
        raise
    finally:
        _stop(child)
        if not sys.is_finalizing():  # the readers can no longer run then, and hold the pipes' locks
            for reader in filter(threading.Thread.is_alive, readers):
                reader.join()
            child.stdout.close()
            child.stderr.close()
    if child.returncode == _DIFFERENT or (child.returncode != 0 and not failed):
        yield _from_exit(child.returncode, "\n".join(messages.recent))


def _read(pipe: Iterable[bytes], is_result: bool, lines: queue.SimpleQueue[tuple[bool, str | None]]) -> None:
    try:
        for line in pipe:
            lines.put((is_result, line.decode(errors="replace").rstrip("\r\n")))
    finally:
        lines.put((is_result, None))


def _stop(child: subprocess.Popen[bytes]) -> None:
    """Even a kill leaves no half batch, since a batch is one transaction."""
    try:
        child.terminate()
        with suppress(subprocess.TimeoutExpired):
            child.wait(_SECONDS_TO_STOP)
    finally:
        child.kill()
        child.wait()


def _from_exit(code: int, said: str) -> Error:
    if code == _DIFFERENT:
        message, _, hint = said.rpartition("scd2c: ")[2].partition("\nhint: ")
        return DifferenceError(message, hint or None)
    if code < 0:
        error = InterruptError(f"scd2c was ended by signal {-code}", "its finished batches stay; call it again")
        error.retryable = True
        return error
    return InternalError(f"scd2c ended with exit code {code}:\n{said}")


class _Messages:
    """Passes the program's standard error on to logging, and its progress also to ours."""

    _KEPT = 200

    def __init__(self, progress: bool) -> None:
        self.recent: list[str] = []
        self._progress = progress
        self._level = logging.INFO

    def tell(self, text: str) -> None:
        self.recent = [*self.recent[-self._KEPT :], text]
        message, warns = _WARNING.subn(r"\1", text)
        if not text.startswith(("hint: ", " ")):  # those belong to the line before
            self._level = logging.WARNING if warns else logging.INFO
        logger.log(self._level, "%s", message)
        if self._progress and not warns and _PROGRESS.search(text):
            print(text, file=sys.stderr, flush=True)
