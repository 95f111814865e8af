"""Adds to this process's clock the nanoseconds in a file, which the campaign may change."""

import os
import sys
import time

_file = os.open(os.path.join(sys.prefix, "clock"), os.O_RDONLY)
_true_ns = time.time_ns


def _time_ns():
    return _true_ns() + int.from_bytes(os.pread(_file, 8, 0), "little", signed=True)


time.time_ns = _time_ns
time.time = lambda: _time_ns() / 1e9
