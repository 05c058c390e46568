"""Waits for processes."""

import time

import psutil
import pytest


def wait_until(condition):
    """The limit only keeps a failure from hanging."""
    for _ in range(1500):
        if condition():
            return
        time.sleep(0.2)
    pytest.fail("The condition was never met.")


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
