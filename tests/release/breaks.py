"""Where a frozen program no longer runs as it was written. The changelog records each break."""

import ast
from typing import NamedTuple

import pytest


class Break(NamedTuple):
    """A statement that now fails, what a user writes in its place, and the changelog's words."""

    program: str
    statement: str
    upgraded: str
    changelog: str


BREAKS = {
    "the paper's indicator is read as its weights read it": Break(
        "0_1_0",
        "assert list(learned.weights_) == features.names and "
        "isinstance(learned.probe_, DirectProbe)",
        "names = [name.replace('x_not_mergeable', 'x_mergeable') for name in features.names]\n"
        "assert list(learned.weights_) == names and isinstance(learned.probe_, DirectProbe)",
        'read `weights_["x_not_mergeable"]` of a new `paper` fit',
    ),
    "the universal weights were refitted, to other features": Break(
        "0_1_0",
        'assert columns | {"contribution:margin_loss"} <= set(shipped.explain(X_new))',
        'assert columns | {"contribution:margin_mean"} <= set(shipped.explain(X_new))',
        "the `contribution:` columns of 0.2.0's `universal` weights",
    ),
}
# Arguments whose default has changed: what they were, what they are, and the changelog's words.
NEW_DEFAULTS = {
    "steer(2: layer)": ("steer(2: layer=None)", "`steer` takes them as its defaults"),
    "steer(keyword: site='residual')": ("steer(keyword: site=None)", 'Give `site="residual"`'),
}


def run_program(path):
    """Run it a statement at a time, and return its names.

    Each of its breaks must still fail as written, and must pass once it is upgraded.
    """
    source, names = path.read_text(encoding="utf-8"), {"__name__": "__main__"}
    waiting = {b.statement: b for b in BREAKS.values() if path.stem == f"program_{b.program}"}
    for statement in ast.parse(source).body:
        code = compile(ast.Module([statement], []), str(path), "exec")
        if broken := waiting.pop(ast.get_source_segment(source, statement), None):
            with pytest.raises(AssertionError):
                exec(code, names)
            code = broken.upgraded
        exec(code, names)
    assert not waiting, f"{path.name} has no such statement"
    return names
