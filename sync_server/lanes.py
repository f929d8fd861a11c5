"""Threads for the devices' exchanges, of which one account takes one, however many of its requests wait."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

_THREADS = 40


class Lanes:
    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(_THREADS)
        self._guard = threading.Lock()
        self._waiting: dict[str, deque[Callable[[], None]]] = {}  # behind each account's running job

    def submit(self, account_of: Callable[[], str], job: Callable[[str], bytes]) -> Future[bytes]:
        """`account_of` may ask a database. The job follows on the same thread, unless its account is busy."""
        outcome: Future[bytes] = Future()
        outcome.set_running_or_notify_cancel()
        self._threads.submit(self._enter, account_of, job, outcome)
        return outcome

    def _enter(
        self, account_of: Callable[[], str], job: Callable[[str], bytes], outcome: Future[bytes]
    ) -> None:
        try:
            account = account_of()
        except Exception as error:
            outcome.set_exception(error)
            return
        work = partial(_settle, outcome, partial(job, account))
        with self._guard:
            if account in self._waiting:
                self._waiting[account].append(work)
                return
            self._waiting[account] = deque()
        self._run(account, work)

    def _run(self, account: str, work: Callable[[], None]) -> None:
        work()
        with self._guard:
            if self._waiting[account]:  # it goes to the back, so that a busy account keeps no thread for good
                self._threads.submit(self._run, account, self._waiting[account].popleft())
            else:
                del self._waiting[account]


def _settle(outcome: Future[bytes], job: Callable[[], bytes]) -> None:
    try:
        outcome.set_result(job())
    except Exception as error:
        outcome.set_exception(error)
