"""The two ways in which a trace ends early.

Neither is an Exception, so that the function cannot catch them.
"""

import linecache
import sys
from types import FrameType
from typing import NoReturn

# A name in the globals of each function that is being traced.
MARK = "__eltjit_traced__"


class Untraceable(BaseException):
    """No routine can stand for the function, so it runs as it is written. The message says why."""


class Refusal(BaseException):
    """The function asks for an array's values in Python. The caller gets a TypeError with this message."""


def place_in_function() -> str:
    """The user's line that is being traced."""
    frame: FrameType | None = sys._getframe()
    while frame is not None and not dict.__contains__(frame.f_globals, MARK):
        frame = frame.f_back
    if frame is None:
        return "the function"

    name, line = frame.f_code.co_filename, frame.f_lineno
    text = linecache.getline(name, line).strip()
    return f"{name}, line {line}" + (f" (`{text}`)" if text else "")


def give_up(cause: str) -> NoReturn:
    raise Untraceable(f"{cause}, at {place_in_function()}")
