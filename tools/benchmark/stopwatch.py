"""Runs a command, then prints its seconds and its peak resident bytes as the last line.

This is a small process of its own because Linux counts a parent's memory in its child's peak.
"""

import os
import sys
import time

if __name__ == "__main__":
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
    print(f"\n{time.perf_counter() - start} {usage.ru_maxrss * 1024}")
    sys.exit(os.waitstatus_to_exitcode(status))
