"""One budget for all that clients make the server hold."""

from __future__ import annotations

from weakref import WeakKeyDictionary

from wfst_asr.errors import AsrError


class Full(AsrError):
    """The server can take no more just now."""


class Budget:
    def __init__(self, megabytes: int) -> None:
        self._megabytes, self._held = megabytes, WeakKeyDictionary[object, int]()

    @property
    def used(self) -> int:
        return sum(self._held.values())

    def check(self, size: int) -> None:
        if self.used + size > self._megabytes << 20:
            raise Full(
                f"clients' lists, drafts and files are past the server's limit of {self._megabytes} MB for them all; "
                "try again later, or raise --client-memory"
            )

    def charge(self, owner: object, size: int) -> None:
        """The bytes count for as long as `owner` lives."""
        self.check(size)
        self._held[owner] = size
