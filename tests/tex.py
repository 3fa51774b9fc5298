"""Setting LaTeX tables with a real TeX."""

import re
import shutil
import subprocess

import pytest


def typeset(files, folder):
    """The names of the files that overflow a 6.5-inch text block, and the text of the pages."""
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        pytest.skip("pdflatex and pdftotext are not both on the PATH")
    lines = [r"\documentclass[12pt]{article}\usepackage{booktabs}\setlength{\textwidth}{6.5in}"]
    lines.append(r"\begin{document}")
    for number, text in enumerate(files.values()):
        (folder / f"{number}.tex").write_text(text, encoding="utf-8")
        lines.append(rf"\typeout{{TABLE {number}}}\input{{{number}}}\clearpage")
    lines.insert(2, r"\setlength{\textheight}{5000pt}\setlength{\pdfpageheight}{5200pt}")
    (folder / "paper.tex").write_text("\n".join([*lines, r"\end{document}"]))
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper"]
    done = subprocess.run(command, cwd=folder, capture_output=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    logs = re.split(r"^TABLE \d+", done.stdout, flags=re.MULTILINE)[1:]
    too_wide = [name for name, log in zip(files, logs, strict=True) if r"Overfull \hbox" in log]
    return too_wide, subprocess.check_output(["pdftotext", "paper.pdf", "-"], cwd=folder, text=True)
