"""A stored study of any release, read as if today's had stored it."""

from dataclasses import replace
from typing import Any

import pandas as pd

from metaprobe.foundation import artefacts
from metaprobe.foundation.artefacts import Stamp
from metaprobe.foundation.errors import InputError
from metaprobe.foundation.settings import Setting
from metaprobe.freshness.stored_study import PLAN, StoredStudy
from metaprobe.migrations import places, unplanned
from metaprobe.report.overview import Row, stored_rows


class MigratedStudy(StoredStudy):
    """It changes no file."""

    def fault(self, path: str) -> str | None:
        return super().fault(path) if "steps" in self.plan else unplanned.fault(self.folder, path)

    def table(self, path: str, kind: str) -> pd.DataFrame:
        table, (folder, *setting, _) = super().table(path, kind), path.split("/")
        if folder == "tables":
            return places.with_sites(table)
        return places.with_place(table, kind, Setting.from_path("/".join(setting)))

    def verdict_rows(self) -> list[Row]:
        return list(map(places.with_site, stored_rows(self.folder / "report.json")))

    def stamp(self, path: str) -> Stamp:
        """The explanations' stamp has a copy of their weights, where once it only named them."""
        stamp = super().stamp(path)
        is_soft = stamp.parameters.get("given") == "soft"
        if stamp.kind != "explanations" or "weights" in stamp.info or is_soft:
            return stamp
        return replace(stamp, info=stamp.info | {"weights": self._explained_weights(path, stamp)})

    def _explained_weights(self, path: str, stamp: Stamp) -> dict[str, Any]:
        from metaprobe.learners.metaprobe.optimisation import weights_path

        if "given" not in stamp.parameters:
            file = (self._resolved / path).with_name("weights") / "paper.json"
            record, of_weights = artefacts.load_record(file, "weights")
            artefacts.lineage({path: stamp, str(file): of_weights})
            return record
        file = self.beside(str(weights_path(stamp.parameters["given"])))
        found = artefacts.stored_stamp(file)
        if not found or found.digest != stamp.parameters["given_digest"]:
            raise InputError(f"{file} has gone or changed since the study ran. Run it again.")
        return artefacts.load_record(file, "weights")[0]

    def _read_plan(self) -> dict[str, Any]:
        has_plan = (self.folder / PLAN).exists()
        return super()._read_plan() if has_plan else unplanned.implied_plan(self.folder)
