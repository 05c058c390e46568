"""Warm processes, which import a command's libraries once and then fork each of its local jobs.

Importing torch and open_clip takes seconds, which is longer than many a job's work.

    starting.py   The `snakemake` command starts them before its first job, and ends them as it ends.
    client.py     The process that Snakemake starts for a job hands the job over, and stands in for it.
    server.py     A warm process forks the job, and reports how it ended.

A job that finds no warm process does its own work, as on a cluster, under conda and on macOS.
"""
