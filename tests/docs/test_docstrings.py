"""Every public function and class is documented in full, with examples that run."""

import doctest
import inspect

import pytest

import metaprobe

NAMES = [name for name in metaprobe.__all__ if name != "InputError"]


@pytest.mark.parametrize("name", NAMES)
def test_the_docstring_has_every_section_and_parameter(name):
    value = getattr(metaprobe, name)
    text, result = inspect.getdoc(value), "Attributes" if inspect.isclass(value) else "Returns"
    for section in ("Parameters", result, "Examples", "References"):
        assert f"{section}\n---" in text
    described = {
        word for line in text.splitlines() for word in line.partition(" : ")[0].split(", ")
    }
    assert set(inspect.signature(value).parameters) <= described


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(n, marks=pytest.mark.slow) if n in ("embed", "intervene", "patch") else n
        for n in NAMES
    ],
)
def test_the_examples_run(name, request, monkeypatch):
    if name in ("load_results", "load_setting"):
        monkeypatch.chdir(request.getfixturevalue("finished").path)
    value, runner = getattr(metaprobe, name), doctest.DocTestRunner()
    for owner in value.__mro__ if inspect.isclass(value) else [value]:
        if owner.__module__.startswith("metaprobe"):
            for example in doctest.DocTestFinder().find(owner):
                runner.run(example)
    assert runner.tries and not runner.failures
