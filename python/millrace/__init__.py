"""Runs chains of image stages over images of any size, on any OpenCL device.

>>> import millrace as mr
>>> mr.open("scan.tif").median(1).unsharp(sigma=3, amount=0.8).save("clean.tif")
"""

from . import _native, _stages
from ._engine import Engine
from ._errors import Error, JobError, MillraceWarning, RunError
from ._image import Image, asarray, each, open, where
from ._jobs import run
from ._stages import *  # noqa: F403 (the stages that need no image of their own)

__version__: str = _native.version()
__all__ = [
    "Engine",
    "Error",
    "Image",
    "JobError",
    "MillraceWarning",
    "RunError",
    "asarray",
    "each",
    "open",
    "run",
    "where",
]
__all__ += _stages.__all__

# Tracebacks and help() name these by the package, not by its private modules.
for _public in (Engine, Error, Image, JobError, MillraceWarning, RunError):
    _public.__module__ = __name__
