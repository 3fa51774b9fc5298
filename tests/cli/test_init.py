"""`metaprobe init`, and what `metaprobe run` checks first."""

import pytest

from metaprobe import InputError
from metaprobe.cli import main, snakemake_arguments


def test_init_never_overwrites(tmp_path):
    main(["init", str(tmp_path)])
    with pytest.raises(SystemExit, match="exists already"):
        main(["init", str(tmp_path)])


def test_bad_yaml_is_named_by_its_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "config.yaml").write_text("tasks:\n  t:\n    train: a.csv\n   unit: span\n")
    with pytest.raises(InputError, match=r'config\.yaml", line 4'):
        snakemake_arguments([])
