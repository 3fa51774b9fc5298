"""The public surface of whichever metaprobe is imported, as sets of names that can be compared."""

import inspect
import re

import metaprobe


def signatures():
    """Each public function and method, with each of its arguments' kind, place and default."""
    found = []
    for name in metaprobe.__all__:
        value = getattr(metaprobe, name)
        members = {name: value} if inspect.isfunction(value) else {}
        if hasattr(value, "fit"):
            methods = ["__init__", "fit", "predict", "predict_proba", "transform", "explain"]
            methods += ["verify", "score", "save", "load"]
            members = {f"{name}.{m}": getattr(value, m) for m in methods if hasattr(value, m)}
        found += [name, *members]
        for member, function in members.items():
            for place, parameter in enumerate(inspect.signature(function).parameters.values()):
                where = "keyword" if parameter.kind == parameter.KEYWORD_ONLY else place
                default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
                found.append(f"{member}({where}: {parameter.name}{default})")
    return sorted(set(found))


def config_keys():
    """Each config key by its path, with every name that it offers as a choice."""
    from metaprobe.encoders.spec import ModelSpec
    from tests.configs import Config

    def walk(schema, path, definitions):
        if "$ref" in schema:
            yield from walk(definitions[schema["$ref"].split("/")[-1]], path, definitions)
        yield from (f"{path}={choice}" for choice in schema.get("enum", []))
        for key, part in schema.get("properties", {}).items():
            yield f"{path}.{key}"
            yield from walk(part, f"{path}.{key}", definitions)
        inner = [schema.get("items"), schema.get("additionalProperties"), *schema.get("anyOf", [])]
        for part in inner:
            if isinstance(part, dict):
                yield from walk(part, path, definitions)

    schemas = {"config": Config.model_json_schema(), "config.models": ModelSpec.model_json_schema()}
    return sorted({key for path, s in schemas.items() for key in walk(s, path, s.get("$defs"))})


def of_study(study):
    """The rules, targets, files and table columns of a finished study."""

    def listed(option):
        return sorted(re.findall(r"^(\w+)(?: \(.*)?$", study.run(option), re.MULTILINE))

    files = (path for path in study.results.rglob("*") if path.is_file())
    tables = metaprobe.load_results(study.results)
    return {
        "rules": listed("--list-rules"),
        "targets": listed("--list-target-rules"),
        "paths": sorted(str(path.relative_to(study.results)) for path in files),
        "columns": [f"{name}: {column}" for name, table in tables.items() for column in table],
    }


def without_renamed(names):
    """CHANGELOG.md has the upgrade step for those that are left out."""
    gone = ("contribution:x_not_mergeable", "figures/distances-pets_small_2.svg")  # two labels
    return {name for name in names if not name.endswith(gone)}
