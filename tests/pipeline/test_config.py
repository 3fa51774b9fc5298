import re

import pytest
import yaml

from metaprobe import InputError
from metaprobe.data.domain_spec import DomainSpec
from metaprobe.data.spec import TaskSpec
from metaprobe.encoders.spec import ModelSpec
from metaprobe.foundation.schema import Section
from metaprobe.pipeline.config import Block
from tests.configs import Config, checked
from tests.studies import ROOT


def study(block=(), **rest):
    return checked(
        {"study": "s", "settings": [{"tasks": "pos", "models": "bert", **dict(block)}], **rest}
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"ensembel": {}}, "unknown key 'ensembel'. The nearest is 'ensemble'"),
        ({"metaprobe": {"pionts": 3}}, "metaprobe: unknown key 'pionts'. The nearest is 'points'"),
        ({"metaprobe": {"points": -1}}, "metaprobe.points: .* greater than 0, not -1"),
        (
            {"block": {"tasks": ["trec6"]}},
            "settings.0.tasks: unknown task 'trec6'. The nearest is 'trec-6'",
        ),
        ({"block": {"models": ["roberta_base"]}}, "The nearest is 'roberta-base'"),
        ({"block": {"models": []}}, "name a model"),
        (
            {"block": {"layers": [13]}},
            "settings.0.layers, for bert: there is no layer 13. The nearest is 12",
        ),
        ({"block": {"layers": "lst"}}, "The nearest is 'last'"),
        ({"block": {"group": "test"}}, "needs settings with `group: train`"),
        ({"models": {"bert": {"revison": "a"}}}, "models.bert: .*'revision'"),
        ({"models": {"a/b": {"source": "c"}}}, "names a folder"),
        ({"tasks": {"t": {"train": "absent.csv"}}}, "tasks.t: there is no file absent.csv"),
        ({"tasks": {"t": {"train": "a.docx"}}}, "set `format`"),
        (
            {"tasks": {"t": {"train": "a.csv", "columns": {"end": "e"}}}},
            "no use for end. Set `unit`",
        ),
        ({"tasks": {"t": {"train": "a.csv", "offsets": "characters"}}}, "no use for offsets"),
        ({"block": {"layers": -1}}, "The nearest is 'last'"),
        ({"ambiguity": {"domains": ["cocoa"]}}, "The nearest is 'coco'"),
        ({"low_data": {"tasks": ["pos"]}}, "test group"),
        ({"block": {"tasks": "trec-6", "layers": "all"}}, "trec-6/bert/0: .* at 1"),
        ({"metaprobe": {"weights": "sotf"}}, "The nearest is 'soft'"),
        ({"metaprobe": {"weights": "universal", "k": 5}}, "look at 10 clusters"),
        ({"settings": []}, "the study is empty"),
    ],
)
def test_mistakes_are_named(changes, message):
    with pytest.raises(InputError, match=message):
        study(**changes)


def test_the_papers_grid():
    paper = checked(yaml.safe_load((ROOT / "config/paper.yaml").read_text()))
    metaprobe, transfer = paper.analyses["metaprobe"], paper.analyses["transfer"]
    assert (len(transfer.sources), len(transfer.tested), metaprobe.n_points) == (10, 10, 20_000)
    assert sum(map(len, metaprobe.ensemble_shards)) == 1010
    assert paper.core.fetched_models == ["distilbert", "elmo", "roberta-base", "roberta-large"]


def test_resources_follow_the_work_and_the_attempt():
    small, large = (
        study().stage("embed").plan({"task": task, "model": model, "layers": "1"}).work
        for task, model in (("demo-senses", "distilbert"), ("semeval", "roberta-large"))
    )
    assert small.mem_mb(1) < large.mem_mb(1) < large.mem_mb(2)
    assert small.runtime(1) < large.runtime(1) < large.runtime(2)
    assert small.threads < large.threads


def test_an_unknown_stage_is_an_error():
    with pytest.raises(InputError, match=r"unknown stage 'clustr'\. The nearest is 'cluster'"):
        study().stage("clustr")


def test_the_reference_describes_every_key():
    reference = (ROOT / "config/README.md").read_text()
    sections = [Config, Block, TaskSpec, ModelSpec, DomainSpec]
    sections += [
        type(f.default) for f in Config.model_fields.values() if isinstance(f.default, Section)
    ]
    keys = {key for section in sections for key in section.model_fields}
    assert not keys - set(re.findall(r"`(\w+)`", reference))
