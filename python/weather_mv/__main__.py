"""The command `weather-mv`, which `python -m weather_mv` runs too."""

import os
import signal
import sys

from . import _native


def main() -> int:
    # Python's own handler would wait for the command to return.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    script = os.path.abspath(sys.argv[0])
    if __name__ == "__main__":
        script = os.path.join(os.path.dirname(sys.executable), "weather-mv")
    return _native.main(["weather-mv", *sys.argv[1:]], script, _native.__file__)


if __name__ == "__main__":
    sys.exit(main())
