"""The package's exceptions and warnings."""

import inspect
import operator
import re
import warnings
from pathlib import Path
from typing import Any, NoReturn

# The engine says where in a job's text, or in which flag, a value was written. Python's callers
# have written neither.
_PLACE = re.compile(r"^(job(:\d+)?|resources|-[ioIO]|--[a-z-]+): ")
# Its remedies are flags too, which are an Engine's arguments here.
_FLAG = re.compile(r"(?<= )--(device|(?:device|host)-memory|max-alloc|precision) (\w+(?:\.\w+)?)")


class Error(Exception):
    """The base of Millrace's exceptions."""

    report: dict[str, Any] | None = None
    """The report of the run that failed, if one had begun."""


class JobError(Error, ValueError):
    """The job or an argument is wrong, and nothing was written. The command's status would be 2."""


class RunError(Error, RuntimeError):
    """A file, the device or a memory cap made the run fail. The command's status would be 1."""


class MillraceWarning(UserWarning):
    """The run goes on, but its result may not be what you expect."""


def message_of(text: bytes) -> str:
    message = _PLACE.sub("", text.decode(errors="backslashreplace"))
    return _FLAG.sub(lambda flag: f'{flag[1].replace("-", "_")}="{flag[2]}"', message)


def raise_engine_error(is_job_error: bool, text: bytes) -> NoReturn:
    """The native module calls this for each of the engine's errors."""
    raise (JobError if is_job_error else RunError)(message_of(text))


def warn(message: str) -> None:
    """Issues a warning at the first line outside this package that has led to it."""
    level = 1
    frame = inspect.currentframe()
    while frame and Path(frame.f_code.co_filename).parent == Path(__file__).parent:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, MillraceWarning, stacklevel=level)


def whole_number(name: str, value: Any, least: int, most: int = 2**31 - 1) -> int:
    """Checks an argument that no declaration of the engine's covers."""
    if not hasattr(value, "__index__") or not least <= operator.index(value) <= most:
        limit = (
            f"at most {most}"
            if hasattr(value, "__index__") and value > most
            else f"at least {least}"
        )
        raise JobError(f"{name} must be a whole number of {limit}, not {value!r}")
    return operator.index(value)
