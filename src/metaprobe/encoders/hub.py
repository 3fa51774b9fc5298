"""A repository on the Hugging Face hub, fetched file by file into the hub's own cache.

This is how `from_pretrained` fetches. It never lists a repository, which a mirror may not allow,
and with no network it uses whatever is cached.
"""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import huggingface_hub
from huggingface_hub import errors

from metaprobe.encoders.spec import CONFIGS
from metaprobe.foundation.errors import InputError

_LOG_IN = "log in with `hf auth login`, or set HF_TOKEN"
_AT_ONCE = 8  # requests


class Repository:
    """One commit of a repository.

    Attributes
    ----------
    folder : the commit's folder in the cache. Its name is the commit's hash.
    unreachable : why the hub could not be asked, or None if it answered. Once it has answered, a
        request that fails is an error, so that a lost file is never taken for an absent one.
    """

    def __init__(self, name: str, revision: str | None, marks: Sequence[str] = CONFIGS) -> None:
        """`marks` are files of which the repository must have one."""
        self.name, self.revision = name, revision
        self.unreachable: Exception | None = None
        try:
            config = next(filter(self._is_on_hub, marks), None)
        except Exception as error:  # the hub's errors have no common base
            self.unreachable, config = error, None
        found = self._download(config) if config else None
        folder = found.parent if found else cached_folder(name, revision, marks)
        if folder is None and self.unreachable:
            raise self._failure(marks[0], self.unreachable)
        if folder is None:
            raise InputError(
                f"{name!r} is not a folder, and the Hugging Face hub has no {marks[0]} at the top "
                f"of revision {revision or 'main'!r} of it. Check `source` and `revision`. If the "
                "model is in a subfolder of that repository, download the subfolder and give its "
                "path as `source`. A static embedding has no such file, and no layers to read. "
                f"If access was forbidden (403), {_LOG_IN}."
            )
        self.folder: Path = folder

    def fetch(self, names: Iterable[str]) -> None:
        """Bring those of these files that the repository has into `folder`."""
        wanted = [name for name in names if self.is_unknown(name) and not self.unreachable]
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            for name, path in zip(wanted, pool.map(self._download, wanted), strict=True):
                if path and path != self.folder / name:
                    raise InputError(f"{self.name} changed on the hub meanwhile. Try again.")
                if not path and name == "modules.json":  # whose absence must be known offline
                    self._record_absence(name)

    def _record_absence(self, name: str) -> None:
        """The hub's library records an absent file in the cache, but not after a bare 403."""
        mark = self.folder.parents[1] / ".no_exist" / self.folder.name / name
        with suppress(OSError):  # the cache may be read-only
            mark.parent.mkdir(parents=True, exist_ok=True)
            mark.touch()

    def is_unknown(self, name: str) -> bool:
        """Whether the cache holds neither this file nor a record that the repository lacks it."""
        commit = self.folder.name
        return huggingface_hub.try_to_load_from_cache(self.name, name, revision=commit) is None

    def lacks(self, what: str) -> InputError:
        """The error for something that loading needs, and that `fetch` did not bring."""
        if self.unreachable:
            return self._failure(what, self.unreachable)
        return InputError(
            f"{self.name} has no {what} on the Hugging Face hub. Give a model that was saved with "
            "save_pretrained as `source`."
        )

    def _is_on_hub(self, name: str) -> bool:
        """Unlike a download, this fails at once if there is no network."""
        url = huggingface_hub.hf_hub_url(self.name, name, revision=self.revision)
        try:
            huggingface_hub.get_hf_file_metadata(url)
        except errors.HfHubHTTPError as error:
            if _means_absent(error):
                return False
            raise
        return True

    def _download(self, name: str) -> Path | None:
        try:
            return Path(huggingface_hub.hf_hub_download(self.name, name, revision=self.revision))
        except Exception as error:
            wraps = isinstance(error, errors.LocalEntryNotFoundError)
            cause = error.__cause__ if wraps and error.__cause__ else error
            if _means_absent(cause):
                return None
            raise self._failure(name, cause) from error

    def _failure(self, what: str, cause: BaseException) -> InputError:
        if isinstance(cause, errors.GatedRepoError):
            return InputError(
                f"{self.name!r} is a gated model. Accept its terms on its page on the Hugging Face "
                f"hub, then {_LOG_IN}."
            )
        return InputError(
            f"{self.name!r} is not a folder, and its {what} at revision "
            f"{self.revision or 'main'!r} is neither in the cache nor to be had from the Hugging "
            f"Face hub. Check `source`, `revision` and the network. If the model is private, "
            f"{_LOG_IN}. The cause:\n{type(cause).__name__}: {cause}"
        )


def cached_folder(name: str, revision: str | None, marks: Sequence[str] = CONFIGS) -> Path | None:
    """The folder that holds a repository's config, if that is cached. This needs no network."""
    for config in marks:
        try:
            path = huggingface_hub.try_to_load_from_cache(name, config, revision=revision)
        except errors.HFValidationError:  # a path that does not exist is no id either
            return None
        if isinstance(path, str):
            return Path(path).parent
    return None


def _means_absent(error: BaseException) -> bool:
    """The hub says that a file is absent. A mirror may answer with a bare 403 or 404."""
    if isinstance(error, errors.RepositoryNotFoundError | errors.RevisionNotFoundError):
        return False
    return isinstance(error, errors.HfHubHTTPError) and error.response.status_code in (403, 404)
