"""A progress bar on standard error, for work that takes more than a second."""

from __future__ import annotations

import sys
import time

QUIET_SECONDS = 1
WIDTH = 20


class ProgressBar:
    """Its block ends by clearing the bar. By default it is shown in terminals and notebooks."""

    def __init__(self, is_shown: bool | None) -> None:
        if is_shown is None:
            is_shown = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        self.is_shown = is_shown
        self.started = time.monotonic()
        self.length = 0

    def __enter__(self) -> ProgressBar:
        return self

    def __exit__(self, *_: object) -> None:
        if self.length:
            print("\r" + " " * self.length, end="\r", file=sys.stderr, flush=True)

    def __call__(self, share: float, text: str) -> None:
        if self.is_shown and time.monotonic() - self.started >= QUIET_SECONDS:
            line = f"{'█' * round(WIDTH * min(share, 1)):░<{WIDTH}} {text}"
            print("\r" + line.ljust(self.length), end="", file=sys.stderr, flush=True)
            self.length = max(self.length, len(line))
