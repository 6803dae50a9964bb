"""Builds the libvips program in tools/peer."""

import os
import shlex
import subprocess
from pathlib import Path


def build_peer(source: Path, program: Path, vips_prefix: Path | None) -> None:
    """Builds against the libvips that is installed under `vips_prefix`, or else the system's."""
    environment = dict(os.environ)
    flags = []
    if vips_prefix:
        libraries = vips_prefix.resolve() / "lib"
        environment["PKG_CONFIG_PATH"] = str(libraries / "pkgconfig")
        flags.append(f"-Wl,-rpath,{libraries}")
    query = ["pkg-config", "--cflags", "--libs", "vips-cpp"]
    flags += shlex.split(subprocess.check_output(query, env=environment, text=True))
    program.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["c++", "-std=c++20", "-O2", source, "-o", program, *flags], check=True)
