"""Warm jobs: each is forked from a process that has already imported its libraries.

    job's command -> caller -> dispatcher (in Snakemake) -> fork server -> the job's own process

Snakemake still starts a command for each job, and that caller ends as the job's process does.
"""
