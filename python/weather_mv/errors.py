"""The exceptions and the warnings of the package."""


class WeatherError(Exception):
    """The work could not be done, as when a disk is full or a service refuses."""


class UsageError(WeatherError, ValueError):
    """The arguments make no sense, match nothing, or clash with what the output holds."""


class RejectedError(WeatherError):
    """A file is bad. `on_error="skip"` reads the others."""

    def __init__(self, uri: str, cause: str) -> None:
        super().__init__(uri, cause)
        self.uri = uri
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.uri}: {self.cause}"


class WeatherWarning(UserWarning):
    """Something that the command would say in its summary, such as a file that was skipped."""
