"""The docs' commands run and print what the docs show, their links lead somewhere, and the list of flags is current."""

import os
import re
import sys
from pathlib import Path

import pytest
from harness import BINARY, ROOT, load, run
from spark import run_with_spark

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
COOKBOOK = ROOT / "docs/cookbook.md"
# A block of code, and right after it a block with what it prints.
EXAMPLE = re.compile(r"```(sh|python)\n([^`]*)```\n\n```text\n([^`]*)```")
# Commands with these words need a cloud, a cluster, the reader's own files, or a build.
NOT_LOCAL = re.compile(r"://|era5|/data|/path|incoming|cargo |pip |docker |scripts/|gcloud |PROJECT")


def blocks(page):
    return [block for block in re.findall(r"```sh\n(.*?)```", page.read_text(), re.S) if not NOT_LOCAL.search(block)]


@pytest.fixture
def folder(tmp_path):
    """A folder with the samples, as a clone has them."""
    for name in ("samples", "rainfall-samples"):
        (tmp_path / name).symlink_to(ROOT / name)
    return tmp_path


def output_of(language, code, folder):
    if "pyspark" in code:
        return run_with_spark(code, folder)
    words = ["bash", "-ec", code] if language == "sh" else [sys.executable, "-c", code]
    path = {"PATH": f"{Path(BINARY).parent}:{os.environ['PATH']}"}
    return run(words, cwd=folder, env=os.environ | path).stdout


@pytest.mark.parametrize("page", [it for it in PAGES if blocks(it) and it != COOKBOOK], ids=lambda page: page.name)
def test_local_commands(page, folder):
    output_of("sh", "".join(blocks(page)), folder)
    assert list(folder.glob("*/**/*.parquet"))


@pytest.mark.parametrize(("page", "count"), [(ROOT / "README.md", 2), (COOKBOOK, 9)], ids=["README", "cookbook"])
def test_examples_print_what_the_page_shows(page, count, folder):
    run([sys.executable, ROOT / "scripts/make_cookbook_files.py", folder])
    examples = EXAMPLE.findall(page.read_text())
    assert len(examples) == count
    for language, code, shown in examples:
        assert output_of(language, code, folder) == shown, code


def test_the_page_of_flags_is_current():
    assert run([BINARY, "reference"]).stdout == (ROOT / "docs/flags.md").read_text()


def test_links():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / target if target else page
            headings = re.findall(r"^#+ (.*)", target.read_text(errors="ignore"), re.M)
            assert anchor in ["", *(re.sub(r"[^\w -]", "", it).lower().replace(" ", "-") for it in headings)], page


def test_the_example_of_record_batches(out):
    mean, count = load(ROOT / "samples", out).one("SELECT avg(t2m), count(t2m) FROM w")
    example = Path(BINARY).with_name("examples") / "batches"
    assert run([example, ROOT / "samples"]).stdout == f"{mean:.3f} K in {count} values\n"
