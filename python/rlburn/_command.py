"""The `rlburn` command of the wheel."""

import os
import signal
import sys

from . import _native


def main() -> int:
    os.environ.setdefault("RLBURN_PYTHON", sys.executable)
    # Python's handler would run only once the command is over.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.main(sys.argv)
