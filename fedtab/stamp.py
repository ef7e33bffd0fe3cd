"""Fingerprints, and the summary of a stamp that results carry in their own files.

The stamps themselves are in `fedtab.jobs.stamps`. This part is separate because the code that
writes results needs it, and must not depend on the code that runs jobs.
"""

import hashlib

StampSummary = dict[str, str]  # the fingerprints of a job's "spec" and of its "code"


def fingerprint(*texts: str) -> str:
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:16]
