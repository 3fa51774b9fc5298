"""The one test of whether a result is current. Reruns, `load_results` and `predict` all use it."""

import reprlib
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from metaprobe.foundation.artefacts import Stamp
from metaprobe.freshness import steps
from metaprobe.freshness.steps import LINKING, Step


class Freshness:
    """Judges the results in a study's folder, as they are when each is first asked about.

    Parameters
    ----------
    step_of : gives the step that makes a result.
    checksum : gives the SHA-256 of a user's file, or None if the file is not at hand.
    verify : gives the faults of a stamp that does not list its inputs, as an earlier release's.
    recheck : gives the faults of a result that is current in every other way.
    """

    def __init__(
        self,
        folder: Path,
        step_of: Callable[[str], Step],
        checksum: Callable[[str], str | None],
        verify: Callable[[Step, Stamp], Iterable[str]],
        recheck: Callable[[Step, Stamp], Iterable[str]] = lambda *_: (),
    ) -> None:
        self.folder, self.step_of, self.checksum = folder, step_of, cache(checksum)
        self._verify, self._recheck = verify, recheck
        self.stamps = cache(lambda path: steps.stamps_at(folder / path))
        self._fingerprint = cache(lambda path: steps.fingerprint(self.stamps(path)))
        self._faults: dict[str, tuple[str, str] | None] = {}

    def fault(self, path: str) -> tuple[str, str] | None:
        """The earliest result behind this one that is out of date, and why; or None, if none is.

        A result that is missing is not out of date, and nor is what was rightly made from it.
        """
        step = self.step_of(path)
        if (output := step.outputs[0]) not in self._faults:
            found = next(filter(None, map(self.fault, step.results)), None)
            if not found and (reason := next(self._own_faults(step), None)):
                found = output, reason
            self._faults[output] = found
        return self._faults[output]

    def _own_faults(self, step: Step) -> Iterator[str]:
        stored = [self.folder / path for path in step.outputs if (self.folder / path).exists()]
        if stored and not any(map(steps.stamp_paths, stored)):
            yield "it has no stamp"
        stamps = [stamp for path in step.outputs for stamp in self.stamps(path)]
        if step.rule == LINKING and stamps:
            linked = self.stamps(step.results[0])
            if linked and stamps[0] not in linked:
                yield f"{step.results[0]} has been made again since"
        step = self.maker(step)
        for stamp in stamps:
            yield from _changed_parameters(stamp.parameters, step.parameters)
            if not (recorded := steps.origins(stamp)):
                yield from self._verify(step, stamp)
                continue
            yield from self._changed_inputs(step, recorded)
            if recorded["step"] != step.digest:
                yield "it was made from other inputs than it has now"
        for stamp in stamps[:1]:
            yield from self._recheck(step, stamp)

    def _changed_inputs(self, step: Step, recorded: dict[str, Any]) -> Iterator[str]:
        yield from self.changed_files(step.files, recorded["files"])
        for path in filter(recorded["results"].__contains__, step.results):
            found, made_by = recorded["results"][path]
            if self.stamps(path):
                if found != self._fingerprint(path):
                    yield f"{path} has been made again since"
            elif made_by != (source := self.maker(self.step_of(path))).digest:
                yield f"{path} is gone, and this config would not make the same again"
            else:
                yield from self._changed_inputs(source, recorded)

    def changed_files(self, files: list[str], recorded: dict[str, str]) -> Iterator[str]:
        for path in files:
            if path not in recorded:
                yield f"it was not made from {path}"
            elif self.checksum(path) not in (None, recorded[path]):
                yield f"the content of {path} has changed"

    def maker(self, step: Step) -> Step:
        """The step that wrote the stamp of this one's output."""
        return self.step_of(step.results[0]) if step.rule == LINKING else step


def _changed_parameters(stored: dict[str, Any], wanted: dict[str, Any]) -> Iterator[str]:
    if stored.get("version") != wanted["version"]:
        yield "this release of metaprobe makes it differently"
    if wanted.get("seed", 0) is None:  # nothing is random, so any seed gave the same
        stored = stored | {"seed": None}
    yield from _differences(stored, wanted, "")


def _differences(stored: Any, wanted: Any, key: str) -> Iterator[str]:
    if steps.comparable(stored, key) == steps.comparable(wanted, key):
        return
    if isinstance(stored or {}, dict) and isinstance(wanted or {}, dict) and (stored or wanted):
        stored, wanted = stored or {}, wanted or {}
        for name in {**stored, **wanted}:
            yield from _differences(stored.get(name), wanted.get(name), name)
    was, now = ("the default" if v is None else reprlib.repr(v) for v in (stored, wanted))
    yield f"`{key or 'config'}` was {was}, and is now {now}"
