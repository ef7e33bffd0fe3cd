"""Running one job: its stamp, code digest, locks and resources, and Snakemake."""
