"""Prints the seconds from `import arrayd` to a first result, and the resident bytes added."""

import os
import time


def resident_bytes():
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")


before, start = resident_bytes(), time.perf_counter()
import arrayd as xp  # noqa: E402

answer = float(xp.sum(xp.asarray([1.0, 2.0, 4.0]) * 2))
print(time.perf_counter() - start, resident_bytes() - before)
if answer != 14:
    raise SystemExit("the answer is wrong")
