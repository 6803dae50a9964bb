"""Makes the auditwheel of this virtual environment bundle all but the C and C++ run-time libraries.

The manylinux policies expect the user's system to have GLib, Expat, zlib and X11, but slim
containers and compute nodes often lack some of them. auditwheel has no option to change that.
"""

import json
import sysconfig
from pathlib import Path

SYSTEM_LIBRARIES = {
    "libc.so.6",
    "libdl.so.2",
    "libgcc_s.so.1",
    "libm.so.6",
    "libmvec.so.1",
    "libpthread.so.0",
    "libresolv.so.2",
    "librt.so.1",
    "libstdc++.so.6",
}


def main() -> None:
    path = Path(sysconfig.get_path("purelib"), "auditwheel/policy/manylinux-policy.json")
    policies = json.loads(path.read_text())
    for policy in policies:
        policy["lib_whitelist"] = sorted(SYSTEM_LIBRARIES.intersection(policy["lib_whitelist"]))
    path.write_text(json.dumps(policies))


if __name__ == "__main__":
    main()
