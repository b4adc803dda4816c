"""What goes wrong in an environment, in words for its user."""

import traceback


class Mistake(ValueError):
    """Something that the user can mend, and whose message says it all."""


def describe(error: Exception) -> str:
    """Python's traceback, from where it leaves the worker's own code."""
    frames = error.__traceback__
    while frames is not None and frames.tb_frame.f_globals.get("__package__") == __package__:
        frames = frames.tb_next
    lines = traceback.format_exception(type(error), error, frames or error.__traceback__)
    return "Python raised an exception\n" + "".join(lines).rstrip()
