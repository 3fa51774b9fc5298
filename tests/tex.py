"""Setting LaTeX tables with a real TeX, on the pages of an ordinary paper."""

import re
import shutil
import subprocess

import pytest


def typeset(files, folder):
    """The names of the files that overflow a 6.5 by 9 inch text block, and each file's text."""
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        pytest.skip("pdflatex and pdftotext are not both on the PATH")
    lines = [r"\documentclass[12pt]{article}\usepackage{booktabs}\pagestyle{empty}"]
    lines.append(r"\textwidth=6.5in \textheight=9in \oddsidemargin=0in \topmargin=-0.5in")
    lines.append(r"\begin{document}")
    for number, text in enumerate(files.values()):
        (folder / f"{number}.tex").write_text(text, encoding="utf-8")
        lines.append(rf"\typeout{{TABLE {number}}}NEXTFILE\par\input{{{number}}}\clearpage")
    (folder / "paper.tex").write_text("\n".join([*lines, r"\end{document}"]))
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper"]
    done = subprocess.run(command, cwd=folder, capture_output=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    logs = re.split(r"^TABLE \d+", done.stdout, flags=re.MULTILINE)[1:]
    too_large = [name for name, log in zip(files, logs, strict=True) if "Overfull" in log]
    text = subprocess.check_output(["pdftotext", "-raw", "paper.pdf", "-"], cwd=folder, text=True)
    return too_large, dict(zip(files, text.split("NEXTFILE")[1:], strict=True))


def has_last_row(latex, printed):
    """Whether the printed text ends with the letters and digits of the file's last row."""
    *_, row = re.findall(r"^(.*) \\\\\n(?:\\midrule\n)?\\bottomrule", latex, re.MULTILINE)
    row = re.sub(r"\\parbox\[.\]\{.*?\}|\\[a-zA-Z]+", "", row)
    wanted, found = (re.sub("[^a-zA-Z0-9]", "", text) for text in (row, printed))
    return wanted in found[-len(wanted) - 200 :]  # a note may follow it
