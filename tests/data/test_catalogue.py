import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from metaprobe import InputError
from metaprobe.data import mirror
from metaprobe.data.domains import read_domain
from metaprobe.data.spec import TaskSpec
from metaprobe.data.tasks import read_task
from metaprobe.report.published import DATASETS

CONTENT = b"a corpus\n"
SHA256 = "sha256:" + hashlib.sha256(CONTENT).hexdigest()


@pytest.mark.parametrize("name", DATASETS)
def test_sizes_equal_the_papers(data, name):
    dataset = read_task(name, TaskSpec(), corpora=data, seed=0)
    train, test, labels = DATASETS[name]
    assert (dataset.size["train"], dataset.size["test"]) == (train, test)
    # The paper's 47th role occurs only in the development set.
    assert len(set(dataset.labels)) == labels - (name == "ps-role")


def test_sst2_and_the_sentences_that_fine_tuning_never_saw(data):
    whole, unseen = (
        read_task(n, TaskSpec(), corpora=data, seed=0) for n in ("sst2", "sst2-unseen")
    )
    assert [(d.n_train, d.size["test"]) for d in (whole, unseen)] == [(6920, 1821), (1818, 870)]
    assert (unseen.texts[1818], unseen.labels[1818]) == ("one long string of cliches .", "negative")
    assert len(set(whole.texts[whole.train]) & set(unseen.texts)) == 0


@pytest.mark.parametrize(
    ("name", "size", "groups"),
    [("truth", 1496, 748), ("truth-spanish", 354, 344), ("truth-larger", 1980, 990)],
)
def test_truth_statements_are_split_by_their_subjects(data, name, size, groups):
    dataset = read_task(name, TaskSpec(), corpora=data, seed=0)
    train, test = (set(dataset.groups[side]) for side in (dataset.train, dataset.test))
    assert dataset.test.stop == size and len(train) + len(test) == len(train | test) == groups
    assert len(dataset) == 5326 and len(dataset.test_sets) == 4
    labels = dict(zip(dataset.texts, dataset.labels, strict=True))
    assert labels["The city of Krasnodar is in Russia."] == "true"


@pytest.mark.parametrize(
    ("name", "kept"),
    [("coco", 922), ("hvg", 2770), ("lava", 474), ("curated", 198), ("ambient", 856)],
)
def test_domains(data, name, kept):
    dataset, _ = read_domain(name, None, data, 0)
    assert (dataset.labels == "ambiguous").sum() * 2 == len(dataset) == kept
    assert all(text == text.strip() for text in dataset.texts)


@pytest.mark.parametrize(
    ("name", "unit"),
    [("demo-senses", "token"), ("ambiguity-demo-lexical", "sentence"), ("digits", "vector")],
)
def test_bundled_tasks_need_no_corpus(name, unit):
    dataset = read_task(name, TaskSpec(), corpora=Path("nowhere"), seed=0)
    assert dataset.unit == unit and 0 < dataset.n_train < len(dataset)
    assert dataset.codes.min() == 0


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Yields a pin for a loopback address, and the list of replies that it will give in turn."""
    replies = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = replies.pop(0) if replies else None
            self.send_response(503 if body is None else 200)
            self.send_header("Content-Length", str(len(CONTENT) if body else 0))
            self.end_headers()
            self.wfile.write(body or b"")

    monkeypatch.setenv("METAPROBE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.delenv("METAPROBE_DATA", raising=False)
    with HTTPServer(("127.0.0.1", 0), Handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield (
            mirror.Pin("c/file.txt", SHA256, f"http://127.0.0.1:{httpd.server_port}/file"),
            replies,
        )
        httpd.shutdown()


def test_a_download_is_retried_and_then_cached(server):
    pin, replies = server
    replies += [None, CONTENT[:3], CONTENT]
    assert mirror.locate(pin).read_bytes() == CONTENT
    assert mirror.locate(
        pin._replace(pin="git:" + hashlib.sha1(b"blob 9\0" + CONTENT).hexdigest())
    ).exists()


@pytest.mark.parametrize(("reply", "cause"), [(CONTENT.upper(), "checksum"), (None, "HTTPError")])
def test_a_failed_download_leaves_nothing_and_says_what_to_do(server, tmp_path, reply, cause):
    pin, replies = server
    replies += [reply] * 3
    with pytest.raises(InputError, match=f"{cause}.*<folder>/c/file.txt and set METAPROBE_DATA"):
        mirror.locate(pin)
    assert not list((tmp_path / "cache").iterdir())


def test_a_supplied_file_is_used_and_its_departure_recorded(tmp_path, monkeypatch):
    monkeypatch.setenv("METAPROBE_DATA", str(tmp_path))
    (tmp_path / "lava").mkdir()
    (tmp_path / "lava/lava.json").write_bytes(CONTENT)
    assert mirror.locate(*mirror.pins("lava")) == tmp_path / "lava/lava.json"
    assert mirror.departures("lava") == {"lava/lava.json": SHA256.removeprefix("sha256:")}
