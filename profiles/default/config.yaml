# Snakemake reads this by itself. It overrides --profile, so it sets nothing about the machine.
keep-going: true
rerun-incomplete: true
# The params `spec` and `code` already cover all that the other triggers would watch.
rerun-triggers: [mtime, params]
# The default scheduler takes longer than a small job when thousands are ready.
scheduler: greedy
scheduler-subsample: 200
# Up to this size, a copied file with a new date but the same content rebuilds nothing.
max-checksum-file-size: 100MB
# A job's reason can list thousands of files. To see reasons all the same, pass --quiet host.
quiet: [host, reason]
