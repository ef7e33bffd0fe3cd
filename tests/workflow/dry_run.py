"""`snakemake`, as a warm job: python dry_run.py FOLDER ARGUMENT...

Importing Snakemake takes longer than a dry run, and the tests make dozens.
"""

import os
import sys

from snakemake.cli import main

os.chdir(sys.argv.pop(1))
# The folder has its own copy of fedtab, which the test may have edited.
for name in [name for name in sys.modules if name.partition(".")[0] == "fedtab"]:
    del sys.modules[name]
main()
