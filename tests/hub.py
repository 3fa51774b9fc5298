"""A mirror of the Hugging Face hub that serves files, and answers 404 to everything else."""

import hashlib
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from huggingface_hub import constants


class Mirror:
    def __init__(self, cache):
        self.cache = cache
        self.revisions = {}  # (repository, revision) → (commit, files)
        self.failing = {}  # a file's name → the status to answer with
        self.error_code = None
        self.downloaded = []

    def publish(self, name, folder=None, **texts):
        """Make a new commit, from the files of a folder and from texts. Return its hash."""
        paths = [path for path in folder.rglob("*") if path.is_file()] if folder else []
        files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
        files |= {file: text.encode() for file, text in texts.items()}
        commit = hashlib.sha1(repr(files).encode()).hexdigest()
        self.revisions[name, "main"] = self.revisions[name, commit] = commit, files
        return commit


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        mirror = self.server.mirror
        found = re.fullmatch(r"/(.+)/resolve/([^/]+)/(.+)", self.path)
        repository, revision, name = found.groups() if found else ("", "", "")
        commit, files = mirror.revisions.get((repository, revision), (None, {}))
        status = mirror.failing.get(name, 200 if name in files else 404)
        body = files[name] if status == 200 else b""
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        if status == 200:
            self.send_header("X-Repo-Commit", commit)
            self.send_header("ETag", hashlib.sha1(body).hexdigest())
        elif mirror.error_code:
            self.send_header("X-Error-Code", mirror.error_code)
        self.end_headers()
        if self.command == "GET" and body:
            mirror.downloaded.append(name)
            self.wfile.write(body)

    do_GET = do_HEAD

    def log_message(self, *_):
        pass


@contextmanager
def serving(cache, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.mirror, endpoint = Mirror(cache), f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(cache))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        for name, value in {"HF_ENDPOINT": endpoint, "HF_HUB_CACHE": cache}.items():
            monkeypatch.setenv(name, str(value))
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.mirror
        server.shutdown()
