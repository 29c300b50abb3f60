"""The types of arguments. Only type checkers import this, because `typing` is slow to import."""

import os
from collections.abc import Iterable
from typing import Literal, TypeAlias

Path: TypeAlias = str | os.PathLike[str]
Inputs: TypeAlias = Path | Iterable[Path]
OnError: TypeAlias = Literal["raise", "skip"]
