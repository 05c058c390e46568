"""Runs Snakemake's command, which by itself ends in a traceback if Ctrl-C comes before its first job."""

import runpy
import signal
import sys

if __name__ == "__main__":
    try:
        runpy.run_module("snakemake", run_name="__main__", alter_sys=True)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)  # A shell gives this status to a command that Ctrl-C ends.
