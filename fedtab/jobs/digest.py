"""Digests of the source code that a job runs. Comments, docstrings and layout don't count."""

import ast
import hashlib
import json
from contextlib import suppress
from functools import cache
from pathlib import Path

from fedtab.jobs.locks import STATE
from fedtab.layout import PACKAGE, WORKFLOW
from fedtab.stamp import fingerprint, outline

# These shape no result by themselves: settings reach a job through its spec, the registry only
# names modules, and the rest starts jobs, reports errors or reads and writes files.
OUTSIDE = ("settings", "registry", "errors", "files", "shapes", "jobs", "stamp")
# Source that no import leads to. It counts, as plain text, as part of the package that holds it.
TEMPLATE_SUFFIXES = (".html", ".css")
# Runs copy its modules and do not import them. The frameworks' versions count as part of it.
COPIED = "fedtab.frameworks.app"
NOTES = STATE / "digests.json"
_OWN_SOURCE = Path(__file__).read_bytes() + (PACKAGE / "stamp.py").read_bytes()
_ENTRIES: dict[str, list[str]] = {}  # by digest


@cache
def code_digest(script: str, *modules: str) -> str:
    """Hash a script, the modules that it loads by name, and all that they import from fedtab."""
    entry, own_imports = _read(WORKFLOW / "scripts" / f"{script}.py")
    digests = {script: entry}
    waiting = [*own_imports, *modules]
    while waiting:
        module = waiting.pop()
        if module not in digests and (path := _source_of(module)):
            digests[module], imports = _read(path)
            waiting += [*imports, module.rpartition(".")[0]]
            if path.name == "__init__.py":
                digests |= _templates_in(module, path.parent)
            if module == COPIED:
                waiting += [f"{module}.{own.stem}" for own in path.parent.glob("[!_]*.py")]
                for pins in (WORKFLOW / "envs" / "frameworks").glob("[!.]*.txt"):
                    digests[pins.name] = fingerprint(pins.read_text(encoding="utf-8"))
    code = fingerprint(*(f"{name} {digest}" for name, digest in sorted(digests.items())))
    _ENTRIES[code] = [name for name in dict.fromkeys([*own_imports, *modules]) if _source_of(name)]
    return code


def entry_modules(code: str) -> list[str]:
    """The modules that the job with this digest starts from."""
    return _ENTRIES.get(code, [])


def own_file(path: Path) -> tuple[str, tuple[str, ...]]:
    """The digest of a user's file, and the modules that it imports from fedtab."""
    digest, imports = _parse(path.read_bytes(), path)  # uncached: it may be edited
    return digest, tuple(module for module in imports if _source_of(module))


@cache
def _templates_in(package: str, folder: Path) -> dict[str, str]:
    paths = (path for suffix in TEMPLATE_SUFFIXES for path in folder.glob(f"[!.]*{suffix}"))
    return {f"{package}/{p.name}": fingerprint(p.read_text(encoding="utf-8")) for p in paths}


@cache
def _source_of(module: str) -> Path | None:
    package, *parts = module.split(".")
    if package != "fedtab" or not parts or parts[0] in OUTSIDE:
        return None
    place = PACKAGE.joinpath(*parts)
    return next((p for p in (place.with_suffix(".py"), place / "__init__.py") if p.is_file()), None)


@cache
def _read(path: Path) -> tuple[str, tuple[str, ...]]:
    """Parsing all of a study's source takes a second, so the notes of earlier runs are used."""
    source, name = path.read_bytes(), str(path.relative_to(PACKAGE.parent))
    checksum = hashlib.sha256(_OWN_SOURCE + source).hexdigest()
    match _notes().get(name):
        case [str(noted), str(digest), str(names)] if noted == checksum:
            return digest, tuple(names.split())
    digest, imports = _parse(source, path)
    _notes()[name] = [checksum, digest, " ".join(imports)]
    return digest, imports


@cache
def _notes() -> dict[str, object]:
    try:
        return dict(json.loads(NOTES.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def save_notes() -> None:
    """Nothing is lost if this fails, or if two studies write at once."""
    with suppress(OSError):
        NOTES.write_text(json.dumps(_notes()))


def _parse(source: bytes, path: Path) -> tuple[str, tuple[str, ...]]:
    """A file's digest, and the names that it imports."""
    tree = ast.parse(source, str(path))
    imports = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            imports += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    return fingerprint(outline(tree)), tuple(imports)
