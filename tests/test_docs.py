"""The manual's links lead somewhere, and its example studies are valid."""

import re
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from fedtab.cli.main import commands

ROOT = Path(__file__).parents[1]
MANUAL = sorted((ROOT / "docs").rglob("*.md"))
PAGES = [ROOT / "README.md", *sorted((ROOT / "config").rglob("*.md")), *MANUAL]
SOURCE_FOLDERS = ("fedtab", "rules", "scripts", "benchmarks", "config", "profiles", "envs", "tests")
CODE_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def name(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page, language):
    found = CODE_BLOCK.findall(page.read_text("utf-8"))
    return [code for kind, code in found if kind == language]


def prose(page):
    return CODE_BLOCK.sub("", page.read_text("utf-8"))


def links(page):
    """Each relative link, as its file and its anchor."""
    for target in re.findall(r"\]\(([^)]+)\)", prose(page)):
        if "://" not in target:
            path, _, anchor = target.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def exists(path, anchor):
    if not (path.exists() and anchor):
        return path.exists()
    headings = re.findall(r"^#+ (.+)$", prose(path), re.MULTILINE)
    # As GitHub makes anchors.
    return anchor in {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def source_files():
    yield from (ROOT / file for file in ("Snakefile", "Makefile", "pyproject.toml", ".ci/run"))
    for folder in SOURCE_FOLDERS:
        for path in (ROOT / folder).rglob("*"):
            is_text = path.suffix in (".py", ".smk", ".yaml", ".txt", ".md", ".html", ".css")
            # What a release stored stays as that release wrote it.
            if is_text and not path.parent.is_relative_to(ROOT / "tests/released"):
                yield path


def studies():
    for page in MANUAL:
        for code in blocks(page, "yaml"):
            if "experiments" in (content := yaml.safe_load(code) or {}):
                yield pytest.param(page, code, id=f"{name(page)}:{content['name']}")


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_every_link_has_its_file_and_heading(page):
    assert not [link for link in links(page) if not exists(*link)]


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    pages = {*index.parent.glob("*.md"), *index.parent.glob("*/*.md")} - {index}
    assert not {page.resolve() for page in pages} - {path for path, _ in links(index)}


def test_every_page_that_the_source_names_exists():
    pattern = re.compile(r"\b(docs/[\w./-]*\w)(?:#([\w-]+))?")
    named = [
        (name(file), path, anchor)
        for file in source_files()
        for path, anchor in pattern.findall(file.read_text("utf-8"))
    ]
    assert named
    assert not [each for each in named if not exists(ROOT / each[1], each[2])]


@pytest.mark.parametrize(("page", "study"), list(studies()))
def test_every_complete_study_can_be_planned(page, study, here):
    (here / "study.yaml").write_text(study, "utf-8")
    for file in re.findall(r"(?:algorithm|network): (\w+\.py):", study):
        (here / file).write_text(blocks(page, "python")[0], "utf-8")
    result = CliRunner().invoke(commands, ["plan"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    assert "to do" in result.output
