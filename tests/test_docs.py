"""The docs' commands on the samples run, their links lead somewhere, and the library's example is right."""

import os
import re
from pathlib import Path

import pytest
from harness import BINARY, ROOT, load, run

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# Commands with these words need a cloud, a cluster, the reader's own files, or a build.
NOT_LOCAL = re.compile(r"://|era5|/data|/path|incoming|cargo |pip |docker |scripts/|gcloud |PROJECT")


def blocks(page):
    return [block for block in re.findall(r"```sh\n(.*?)```", page.read_text(), re.S) if not NOT_LOCAL.search(block)]


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_local_commands(page, tmp_path):
    for name in ("samples", "rainfall-samples"):
        (tmp_path / name).symlink_to(ROOT / name)
    path = {"PATH": f"{Path(BINARY).parent}:{os.environ['PATH']}"}
    run(["bash", "-ec", "".join(blocks(page))], cwd=tmp_path, env=os.environ | path)
    assert list(tmp_path.glob("*/**/*.parquet"))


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
