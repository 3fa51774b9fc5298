import os
import tarfile
import warnings
from pathlib import Path

# Two test processes share two cores, and idle OpenMP threads spin.
os.environ.setdefault("OMP_NUM_THREADS", "1")

import shutil

import numpy as np
import pytest
from filelock import FileLock

from metaprobe.geometry.hulls import SolverWarning
from tests import release
from tests.hub import serving
from tests.studies import Folder
from tests.tiny import save_tiny_chat_model, save_tiny_model


@pytest.fixture(autouse=True)
def no_unexpected_fallback():
    with warnings.catch_warnings():
        warnings.simplefilter("error", SolverWarning)
        yield


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("METAPROBE_DATA"):
        pytest.skip("METAPROBE_DATA does not name a folder with the real corpora")
    return Path(os.environ["METAPROBE_DATA"]).resolve()


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("tiny model"))


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A mirror of the Hugging Face hub on the loopback address, and an empty cache."""
    with serving(tmp_path / "hub cache", monkeypatch) as mirror:
        yield mirror


def unpacked(name, folder):
    with tarfile.open(release.FOLDER / name) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture
def released(tmp_path):
    """A folder with what the first release stored. tests/release/README.md describes it."""
    return unpacked("format-1.tar.xz", tmp_path)


@pytest.fixture
def released_text(tmp_path):
    """A folder with the study of text that version 0.2.0 stored."""
    return unpacked("0.2.0.tar.xz", tmp_path)


@pytest.fixture
def released_sites(tmp_path):
    """A folder with the study of sites and edits, and the probes, that version 0.3.0 stored."""
    return unpacked("0.3.0.tar.xz", tmp_path)


@pytest.fixture(scope="session")
def finished(tmp_path_factory, worker_id):
    """The tiny study, run once for all the test processes. Copy it before changing it."""
    base = tmp_path_factory.getbasetemp()
    folder = Folder(
        (base if worker_id == "master" else base.parent) / "finished", may_use_gpus=True
    )
    with FileLock(folder.path.with_suffix(".lock")):
        if not (folder.results / "report.html").exists():
            folder.fill().run("--cores", "2")
    return folder


@pytest.fixture(scope="session")
def tiny_chat_model(tmp_path_factory):
    return save_tiny_chat_model(tmp_path_factory.mktemp("chat"))


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("there is no chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)
