"""A script that outlives a killed host, to end the servers that it left.

Each line of its input is a process group: positive when that starts, and negative once it has ended.
"""

import os
import signal
import sys
import time
from contextlib import suppress

if __name__ == "__main__":
    groups: set[int] = set()
    for line in sys.stdin:
        group = int(line)
        (groups.add if group > 0 else groups.discard)(abs(group))
    for number in (signal.SIGTERM, signal.SIGKILL) if groups else ():
        for group in groups:
            with suppress(OSError):
                os.killpg(group, number)
        time.sleep(1)
