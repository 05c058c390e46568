"""Runs Snakemake's command, which by itself ends in a traceback if Ctrl-C comes before its first job."""

import runpy
import sys

if __name__ == "__main__":
    try:
        runpy.run_module("snakemake", run_name="__main__", alter_sys=True)
    except KeyboardInterrupt:
        sys.exit(130)
