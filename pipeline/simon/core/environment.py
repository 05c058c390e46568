"""The environment variables that torch and NumPy read as they load."""

import os


def set_environment() -> None:
    """Set each variable that the user has not. Commands and jobs call this before they import either."""
    # Torch maps each large tensor afresh, and faulting it in by small pages can cost more than filling it.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    # A thread that has finished its share spins for milliseconds, and on a busy machine it thereby keeps the
    # others from finishing theirs. These limits are some tens of microseconds, which still spans the usual
    # pause between two operations.
    if "OMP_WAIT_POLICY" not in os.environ:  # The count would override the user's policy.
        os.environ.setdefault("GOMP_SPINCOUNT", "1000")
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "17")  # It waits for two to this power of cycles.
