#!python
"""Starts the millrace command, which is installed beside the libraries that it needs.

This replaces auditwheel's launcher, which does not find the command after `pip install --user` or
`pip install --target`.
"""

# These modules are loaded already, whereas pathlib and signal would delay every command.
# ruff: noqa: PTH113, PTH118
import _signal  # type: ignore[import-not-found, unused-ignore]
import os
import sys


def main() -> None:
    # Python ignores these signals, and the command would inherit that.
    _signal.signal(_signal.SIGPIPE, _signal.SIG_DFL)
    _signal.signal(_signal.SIGXFSZ, _signal.SIG_DFL)
    # With --target, the packages are in the folder above this script.
    for folder in [os.path.join(sys.path[0], os.pardir), *sys.path]:
        command = os.path.join(folder, "millrace.scripts", "millrace")
        if os.path.isfile(command):
            os.execv(command, sys.argv)
    sys.exit(f"millrace: error: the package millrace is not installed for {sys.executable}")


if __name__ == "__main__":
    main()
