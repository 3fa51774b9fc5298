"""Reading the ambiguity domains, and fitting their baselines."""

from dataclasses import replace

import numpy as np

from metaprobe.analyses.ambiguity.protocol import Protocol
from metaprobe.data.dataset import Dataset
from metaprobe.data.domain_spec import DomainSpec
from metaprobe.data.domains import read_domain
from metaprobe.learners.baselines import characters, lexical, surface
from metaprobe.pipeline.job import Job
from metaprobe.pipeline.stages.data import save_examples

BASELINES = {"tfidf": lexical, "characters": characters, "surface": surface}


def read_domains(job: Job) -> None:
    domains, audits, corpora = {}, {}, job.study_folder / "corpora"
    for name, fields in job.params["domains"].items():
        spec = DomainSpec(**fields) if fields else None
        domains[name], audits[name] = read_domain(name, spec, corpora, job.params["seed"])
    joined = Dataset.join(domains)
    save_examples(job, joined.select(train=np.arange(len(joined))), audits=audits)


def load_protocol(job: Job) -> Protocol:
    """The stored sentences form one split, and the audits say how many each domain has."""
    dataset, audits = job.dataset(), job.info("examples")["audits"]
    domains = np.repeat(list(audits), [audit["kept"] for audit in audits.values()])
    options = (job.params[name] for name in ("folds", "repeats", "seed"))
    return Protocol(replace(dataset, splits=domains), *options)


def fit_domain_baselines(job: Job) -> None:
    protocol = load_protocol(job)
    log_odds = {name: protocol.baseline(fit)[0] for name, fit in BASELINES.items()}
    job.save_arrays("baselines", log_odds)
