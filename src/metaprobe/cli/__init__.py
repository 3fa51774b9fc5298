"""The `metaprobe` command. It imports little, so that --help and --version answer at once."""

import argparse
import runpy
import shutil
import sys
from pathlib import Path
from typing import Any

from metaprobe import __version__
from metaprobe.foundation.errors import InputError

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the workflow inside the package; a checkout has it at its top.
WORKFLOW = _PACKAGE / "_workflow" if (_PACKAGE / "_workflow").is_dir() else _PACKAGE.parents[1]


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    parser = argparse.ArgumentParser(
        prog="metaprobe", description="See how a representation lays out a task."
    )
    parser.add_argument("--version", action="version", version=f"metaprobe {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    create = commands.add_parser("init", help="write a commented study to a new folder")
    create.add_argument("folder", type=Path)
    commands.add_parser(
        "run",
        help="run the study in this folder; arguments go to Snakemake",
        usage="metaprobe run [--show-jobs] [Snakemake's arguments]",
        description="Run the study in ./config.yaml, or that of --configfile, on all cores "
        "unless --cores says otherwise. --show-jobs lists each job with its files, in place of the "
        "progress display. For the other arguments, see `snakemake --help`.",
    )
    _add_predict(commands)
    original = commands.add_parser("directprobe", help="stand in for the original DirectProbe")
    original.add_argument("config", type=Path, nargs="?", default=Path("config.ini"))

    try:
        if arguments[:1] == ["run"] and arguments[1:] not in (["-h"], ["--help"]):
            sys.argv[1:] = snakemake_arguments(arguments[1:])
            runpy.run_module("snakemake", run_name="__main__", alter_sys=True)
            return
        options = parser.parse_args(arguments)
        if options.command == "init":
            init(options.folder)
        elif options.command == "predict":
            from metaprobe.cli.predict import predict

            predict(options)
        else:
            from metaprobe.cli.directprobe import run_original

            run_original(options.config)
    except (InputError, OSError) as error:
        sys.exit(f"metaprobe: {error}")


def _add_predict(commands: Any) -> None:
    parser = commands.add_parser(
        "predict",
        help="label new text with a finished study, or a saved probe",
        description="Label the texts in FILE with what STUDY has fitted. The task, the model and "
        "the layer need naming only if the study has several.",
    )
    add = parser.add_argument
    add("study", type=Path, metavar="STUDY", help="such as results/my-study, or probe.safetensors")
    files = "like the task's own files, with or without labels; or plain text, one on each line"
    add("file", type=Path, metavar="FILE", help=files)
    add("--task")
    add("--model", help="its name in the study's config")
    add("--site", help="residual, attention or mlp; by default residual, or the only one")
    add("--layer", help="a number, or last")
    methods = "metaprobe, linear, nearest_hull, robust or ensemble"
    add("--method", help=f"{methods}; by default the first of those that the setting has")
    column = "a column whose name differs from the task's, as in text=sentence; may be repeated"
    add("--column", action="append", default=[], metavar="ROLE=NAME", help=column)
    add("--neighbours", type=int, metavar="N", help="training examples to give (3)")
    add("--source", help="the model's folder, if it has moved since the study ran")
    add(
        "--fpr",
        type=float,
        help="with a saved probe, flag at this false-positive rate, such as 0.01",
    )
    add(
        "--label",
        help="the label that a saved probe scores and flags; of two, by default the second",
    )
    output = "a .tsv, .csv, .jsonl or .parquet, or an .html page of each token's score"
    add("-o", "--output", type=Path, help=f"{output}; by default, print TSV")


def init(folder: Path) -> None:
    files = {
        "config.yaml": _PACKAGE / "pipeline/template.yaml",
        "data/requests.tsv": _PACKAGE / "data/bundled/requests.train.tsv",
        "profiles/slurm/config.yaml": WORKFLOW / "profiles/slurm/config.yaml",
    }
    for name in files:
        if (folder / name).exists():
            raise InputError(f"{folder / name} exists already. Choose another folder, or move it.")
    for name, source in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, folder / name)
    print(f"Wrote a study to {folder}. Edit its config.yaml, then run `metaprobe run` there.")


def snakemake_arguments(arguments: list[str]) -> list[str]:
    def given(*options: str) -> bool:
        return any(argument.startswith(options) for argument in arguments)

    from metaprobe.pipeline.yaml_check import check_yaml

    defaults = []
    if given("--configfile"):
        parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
        parser.add_argument("--configfile", "--configfiles", nargs="*", type=Path, default=[])
        for path in parser.parse_known_args(arguments)[0].configfile:
            if path.suffix in (".yaml", ".yml"):
                check_yaml(path)
    else:
        if not Path("config.yaml").is_file():
            raise InputError(
                f"There is no config.yaml in {Path.cwd()}. Make a study with `metaprobe init DIR` "
                "and run this there, or pass --configfile."
            )
        check_yaml(Path("config.yaml"))
        defaults += ["--configfile", str(Path("config.yaml").resolve())]
    if not given("--cores", "-c", "--jobs", "-j", "--profile"):
        defaults += ["--cores", "all"]
    if not given("--show-jobs", "--logger"):
        defaults += ["--logger", "metaprobe"]
    arguments = [argument for argument in arguments if argument != "--show-jobs"]
    # --snakefile comes last, so that a target is not taken for a second config file.
    snakefile = ["--snakefile", str(WORKFLOW / "Snakefile")]
    return [*defaults, *snakefile, *arguments]
