from metaprobe.stages.embedding import embed_domains
from metaprobe.stages.runner import run

run(embed_domains)
