"""Imports the libraries that the package can do without."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def require(module: str, extra: str) -> Any:
    """Imports a module, or names the extra that brings it."""
    try:
        return __import__(module)
    except ModuleNotFoundError as error:
        if error.name != module:
            raise
        message = f"this needs {module}; install it with `pip install 'weather-mv[{extra}]'`"
        raise ModuleNotFoundError(message, name=module) from None
