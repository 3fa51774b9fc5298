"""Whether stored results still match the user's files.

Snakemake judges by dates, which `mv`, `rsync -a` and unzip set back, and which a fresh checkout
sets forward. So the checksums in each result's stamp are compared with the files as they are now.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from metaprobe.artefacts import load_record, stored_stamp
from metaprobe.digests import file_digests
from metaprobe.encoders.files import module_files
from metaprobe.pipeline import corrections
from metaprobe.pipeline.study import Study


class Verdict(NamedTuple):
    """What a job's stored output says about its inputs."""

    outdated: str | None = None  # why the job must run again, whatever the dates say
    only_newer: frozenset[str] = frozenset()  # inputs with a later date and the same content


class Freshness:
    """Each method judges one output of the study, given by its path."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self._digests: dict[str, str] = {}
        self._verdicts: dict[str, Verdict] = {}

    def examples(self, output: str, files: list[str], task: str | None = None) -> Verdict:
        """A task's examples or, with no `task`, the ambiguity domains' sentences."""
        if output not in self._verdicts:
            self._verdicts[output] = self._judge_examples(output, files, task)
        return self._verdicts[output]

    def model(self, output: str, name: str) -> Verdict:
        if not stored_stamp(output):
            return Verdict()
        recorded = load_record(output, "model")[0]["sha256"]
        return self._compare_folder(output, self.study.model(name).local_files, recorded)

    def forward_pass(self, output: str, task: str, model: str, layer: int) -> Verdict:
        # A user may have deleted the pass, and kept the layers that were linked from it.
        linked = Path(self.study.folder, "settings", task, model, str(layer), "vectors.json")
        own = Path(output, f"{layer}.json")
        return self._judge_vectors(own if own.exists() else linked, model, task)

    def domains_pass(self, output: str, model: str) -> Verdict:
        stamps = sorted(Path(output).glob("*.json"))
        return self._judge_vectors(stamps[0], model, None) if stamps else Verdict()

    def predictions(self, output: str) -> Verdict:
        return Verdict(corrections.of_predictions(output))

    def _judge_vectors(self, stamp_path: Path, model: str, task: str | None) -> Verdict:
        stamp, spec = stored_stamp(stamp_path), self.study.model(model)
        if stamp is None:
            return Verdict()
        files, recorded = spec.local_files, stamp.info["sha256"]
        if spec.source and (modules := stamp.info.get("module_sha256")):
            files, recorded = files + module_files(Path(spec.source)), recorded | modules
        outdated = self._compare_folder(stamp_path, files, recorded).outdated
        return Verdict(outdated or corrections.of_vectors(self.study, stamp, model, task))

    def _judge_examples(self, output: str, files: list[str], task: str | None) -> Verdict:
        stamp = stored_stamp(output)
        if stamp is None:
            has_results = task and files and Path(self.study.folder, "settings", task).exists()
            return Verdict("it is gone, and with it the data's checksums" if has_results else None)
        verdict = self._compare(output, files, stamp.info["sha256"])
        if verdict.outdated or not (task and files):
            return verdict
        return verdict._replace(outdated=corrections.of_examples(self.study, stamp, output, task))

    def _compare_folder(
        self, output: str | Path, files: list[str], recorded: Mapping[str, str]
    ) -> Verdict:
        if gone := sorted(set(recorded) - set(files)):
            return Verdict(f"{gone[0]} is no longer part of the model")
        return self._compare(output, files, recorded)

    def _compare(
        self, output: str | Path, files: list[str], recorded: Mapping[str, str]
    ) -> Verdict:
        for path in files:
            if path not in recorded:
                return Verdict(f"it was not made from {path}")
            if path not in self._digests:
                self._digests |= file_digests([path], self.study.folder)
            if self._digests[path] != recorded[path]:
                return Verdict(f"the content of {path} has changed")
        return Verdict(only_newer=_newer(files, output))


def _newer(files: Iterable[str], output: str | Path) -> frozenset[str]:
    written = Path(output).stat().st_mtime
    return frozenset(path for path in files if Path(path).stat().st_mtime > written)
