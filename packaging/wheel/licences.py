"""Adds the licences of all third-party code to an unpacked wheel that auditwheel has repaired.

Fails if the wheel carries a library that licences.toml does not list.
"""

import argparse
import functools
import hashlib
import importlib.metadata
import re
import subprocess
import sys
import sysconfig
import tomllib
from dataclasses import dataclass
from pathlib import Path

TABLE = Path(__file__).with_name("licences.toml")
COMMON_LICENCES = Path("/usr/share/common-licenses")
SYSTEM_LIBRARIES = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH"))

INTRODUCTION = """\
Third-party code in this wheel

Each entry below names the licence under which this wheel uses the code. The folder named after
its source has Debian's copyright file, which also covers files that are not in the wheel. Where
that file refers to /usr/share/common-licenses, read the folder common-licenses.

The libraries are separate files in millrace.libs, and you may replace them with your own builds.
To get the exact source of one, with Debian's patches, run `apt-get source SOURCE=VERSION` on
Debian, or open https://snapshot.debian.org/package/SOURCE/VERSION/. Those marked "rebuilt" were
changed and configured by the script build-libraries, of which this folder has a copy. The others
are Debian's binaries. All were stripped, and renamed by auditwheel.

This software is based in part on the work of the Independent JPEG Group, and on the work of the
FreeType Team (https://freetype.org).
"""


class LicenceError(Exception):
    """The wheel carries something whose licence is unknown or unacceptable."""


@dataclass(frozen=True)
class Origin:
    """The Debian source package that some code comes from."""

    source: str
    version: str
    copyright_file: Path
    built_as: str


def dpkg_query(*arguments: str) -> str:
    result = subprocess.run(["dpkg-query", *arguments], capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise LicenceError(result.stderr.strip())
    return result.stdout


@functools.cache
def library_packages() -> dict[str, str]:
    """Maps the file name of each system library to the Debian package that installed it."""
    # A package may list its files under /lib or under /usr/lib.
    lines = dpkg_query("--search", f"*/lib/{SYSTEM_LIBRARIES.name}/lib*.so*").splitlines()
    pairs = [line.partition(": ")[::2] for line in lines]
    return {
        Path(path).name: package
        for package, path in pairs
        if Path(path).parent.name == SYSTEM_LIBRARIES.name
    }


def package_origin(package: str) -> Origin:
    fields = "--showformat=${Package} ${source:Package} ${source:Version}\n"
    name, source, version = dpkg_query("--show", fields, package).splitlines()[0].split()
    return Origin(source, version, Path("/usr/share/doc", name, "copyright"), f"package {name}")


def library_origin(bundled: Path, prefix: Path) -> tuple[str, Origin]:
    """Returns the library's name without its version, and where auditwheel copied it from."""
    # auditwheel puts the start of the original's SHA-256 into the name.
    match = re.fullmatch(r"([^.]+)-([0-9a-f]{8})(\..+)", bundled.name)
    if match is None:
        raise LicenceError(f"{bundled.name} was not bundled by auditwheel")
    name = match[1] + match[3]
    stem = name.partition(".so")[0]

    def is_original(path: Path) -> bool:
        return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest()[:8] == match[2]

    if is_original(prefix / "lib" / name):
        record = prefix / "sources" / name
        source, version = (record / "source").read_text().split()
        return stem, Origin(source, version, record / "copyright", "rebuilt")
    if is_original(SYSTEM_LIBRARIES / name) and name in library_packages():
        return stem, package_origin(library_packages()[name])
    raise LicenceError(f"{bundled.name} comes neither from {prefix} nor from a Debian package")


def reviewed_licence(stem: str, origin: Origin, libraries: dict[str, dict[str, str]]) -> str:
    entry = libraries.get(stem)
    if entry is None or entry["source"] != origin.source:
        raise LicenceError(
            f"{stem} from {origin.source} is not in {TABLE.name}; read {origin.copyright_file}, "
            "then list the library or keep it out of the wheel"
        )
    if re.search(r"\bA?GPL", entry["licence"]):
        raise LicenceError(f"{stem} is under {entry['licence']}, which the wheel must not carry")
    return entry["licence"]


def third_party_code(wheel: Path, prefix: Path) -> list[tuple[str, str, Origin]]:
    """Lists the name, licence and origin of each bundled library and each library of headers."""
    table = tomllib.loads(TABLE.read_text())
    found = []
    problems = []
    for bundled in sorted(wheel.glob("*.libs/*")):
        try:
            stem, origin = library_origin(bundled, prefix)
            found.append((bundled.name, reviewed_licence(stem, origin, table["libraries"]), origin))
        except LicenceError as error:
            problems.append(str(error))
    if problems or not found:
        raise LicenceError("\n".join(problems) or f"{wheel} has no bundled libraries")
    for package, licence in table["headers"].items():
        found.append((f"{package} (compiled in)", licence, package_origin(package)))
    return found


def copy(original: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_bytes(original.read_bytes())


def copy_copyright(origin: Origin, folder: Path) -> None:
    copy(origin.copyright_file, folder / origin.source / "copyright")
    text = origin.copyright_file.read_text(errors="replace")
    names = set(re.findall(r"common-licenses/([\w.-]*\w)", text))
    # Version 3 of the LGPL is a set of additions to version 3 of the GPL.
    if names & {"LGPL", "LGPL-3"}:
        names.add("GPL-3")
    for name in names:
        # Some copyright files write GPL-2.0 for the file GPL-2.
        known = name if (COMMON_LICENCES / name).exists() else name.removesuffix(".0")
        copy(COMMON_LICENCES / known, folder / "common-licenses" / name)


def copy_nanobind_licences(folder: Path) -> str:
    """Copies the licences of the one dependency that is not Debian's, and returns its entry."""
    files = {file.name: Path(file.locate()) for file in importlib.metadata.files("nanobind") or []}
    copy(files["LICENSE"], folder / "nanobind" / "LICENSE")
    # robin_map's licence is the comment at the top of its header.
    comment, end, _ = files["robin_map.h"].read_text().partition("*/")
    (folder / "nanobind" / "LICENSE.robin_map").write_text(f"{comment}{end}\n")
    return "nanobind and its robin_map (compiled in)\n  Licence: BSD-3-Clause AND MIT\n"


def add_licences(wheel: Path, prefix: Path) -> None:
    (dist_info,) = wheel.glob("*.dist-info")
    folder = dist_info / "licenses" / "third-party"
    entries = [INTRODUCTION]
    for name, licence, origin in third_party_code(wheel, prefix):
        copy_copyright(origin, folder)
        entries.append(
            f"{name}\n  Licence: {licence}\n"
            f"  Source: {origin.source}={origin.version} ({origin.built_as})\n"
        )
    entries.append(copy_nanobind_licences(folder))
    for recipe in ("build-libraries", "graphicsmagick.patch"):
        copy(TABLE.with_name(recipe), folder / recipe)
    (folder / "INDEX.txt").write_text("\n".join(entries))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheel", type=Path, help="the folder of the unpacked wheel")
    parser.add_argument("prefix", type=Path, help="the folder that build-libraries has filled")
    arguments = parser.parse_args()
    try:
        add_licences(arguments.wheel, arguments.prefix)
    except (LicenceError, FileNotFoundError) as error:
        sys.exit(f"The wheel's licences are not in order:\n{error}")


if __name__ == "__main__":
    main()
