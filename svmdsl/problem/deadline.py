"""The moment by which a solve must end, which every step of it is given."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass


@dataclass(frozen=True, order=True)
class Deadline:
    """A moment on the monotonic clock, which means the same in a child process."""

    at: float = math.inf

    @staticmethod
    def after(seconds: float | None) -> Deadline:
        """Return the deadline that lies this many seconds from now. None is no limit."""
        return Deadline() if seconds is None else Deadline(time.monotonic() + seconds)

    @property
    def left(self) -> float:
        """The seconds that are left: 0 once the deadline has passed, and infinite with no limit."""
        return max(0.0, self.at - time.monotonic())

    @property
    def limit(self) -> float | None:
        """The seconds that are left, or None if there is no limit, which is what solvers' options
        expect."""
        return None if math.isinf(self.at) else self.left

    @property
    def passed(self) -> bool:
        return time.monotonic() >= self.at

    def within(self, seconds: float) -> Deadline:
        """Return the sooner of this deadline and the one that lies this many seconds from now."""
        return min(self, Deadline.after(seconds))

    def extended(self, seconds: float) -> Deadline:
        return Deadline(self.at + seconds)


NEVER = Deadline()
