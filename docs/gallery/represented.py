from itertools import product

from metaprobe import embed, probe_layers

nouns = "key book cup lamp coat map mug fan ring hat bag pen toy shoe bowl card coin sock".split()
cases = list(product(nouns, ["", "s"], ["on the shelf", "by the doors"], ["is", "are"]))
texts = [f"The {noun}{s} {place} {verb} mine." for noun, s, place, verb in cases]
agrees = [(s == "s") == (verb == "are") for _, s, _, verb in cases]
groups = [noun for noun, *_ in cases]  # so that the probe is tested on nouns that it never saw

X = embed(texts, "distilbert", layer="all", pooling="mean")
quick = {"probes": "linear", "description_length": False}
probed = probe_layers(X, agrees, groups, texts=texts, test_fraction=0.6, **quick)
print(probed)
probed.plot().savefig("represented.png")
