"""One budget for all that clients make the server hold."""

from __future__ import annotations

import threading
from weakref import WeakKeyDictionary

from wfst_asr.errors import AsrError


class Full(AsrError):
    """The server can take no more just now."""


class Budget:
    """Any thread may use it."""

    def __init__(self, megabytes: int) -> None:
        self._megabytes, self._held, self._lock = megabytes, WeakKeyDictionary[object, int](), threading.RLock()

    def __contains__(self, owner: object) -> bool:
        return owner in self._held

    @property
    def used(self) -> int:
        with self._lock:
            return sum(self._held.values())

    @property
    def room(self) -> int:
        return (self._megabytes << 20) - self.used

    def refusal(self) -> Full:
        return Full(
            f"clients' grammars, lists and files are past the server's limit of {self._megabytes} MB for them all; "
            "try again later, or raise --client-memory"
        )

    def check(self, size: int) -> None:
        if size > self.room:
            raise self.refusal()

    def charge(self, owner: object, size: int) -> None:
        """The bytes count for as long as `owner` lives."""
        with self._lock:
            self.check(size)
            self._held[owner] = size
