"""Fingerprints, and the summary of a stamp that results carry in their own files.

The stamps themselves are in `fedtab.jobs.stamps`. This part is separate because the code that
writes results needs it, and must not depend on the code that runs jobs.
"""

import ast
import hashlib

StampSummary = dict[str, str]  # the fingerprints of a job's "spec" and of its "code"


def fingerprint(*texts: str) -> str:
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:16]


def outline(node: object) -> str:
    """Like `ast.dump`, but without docstrings and the empty fields that each new Python adds."""
    if isinstance(node, list):
        return f"[{','.join(outline(item) for item in node if not _is_docstring(item))}]"
    if not isinstance(node, ast.AST):
        return repr(node)
    fields = [(name, value) for name, value in ast.iter_fields(node) if value not in (None, [])]
    return f"{type(node).__name__}({','.join(f'{n}={outline(v)}' for n, v in fields)})"


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
