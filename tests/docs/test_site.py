"""The manual as a whole: its links, and the site that is built from it."""

import re
import subprocess
import sys

import metaprobe
from tests.studies import ROOT


def test_links_in_the_docs_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("*/README.md"), *ROOT.glob("docs/**/*.md")]:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / (file or page.name)
            assert target.exists(), f"{page}: {file}"
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
                assert anchor in anchors, f"{page}: {file}#{anchor}"


def test_the_site_builds_with_no_warning_and_has_the_reference(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--site-dir", str(tmp_path)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0 and "warning" not in done.stderr.lower(), done.stderr
    described = set(
        re.findall(
            r'id="metaprobe\.[\w.]*?\.([A-Z]\w+\.\w+|\w+)"', (tmp_path / "api.html").read_text()
        )
    )
    assert described >= {*metaprobe.__all__, "ProbedLayers.probe", "MetaProbe.save"}
    assert "threshold_fpr" in (tmp_path / "tables.html").read_text()
    assert (tmp_path / "index.html").read_text().count("savefig") == 7
