from itertools import product

from metaprobe import embed, probe_layers


def reviews(pattern: str, words: list[str], is_praise: list[bool]) -> dict:
    cases = list(product(["plot", "cast", "ending"], zip(words, is_praise, strict=True)))
    texts = [pattern.format(part, word) for part, (word, _) in cases]
    X, groups = embed(texts, layer="all", pooling="mean"), [word for _, (word, _) in cases]
    return {"X": X, "y": [label for _, (_, label) in cases], "groups": groups, "texts": texts}


seen = "great awful clever stupid moving boring funny dull lovely ugly superb poor".split()
new = "brilliant terrible good bad exciting tedious elegant clumsy fine weak rich bland".split()
tests = {
    "test": reviews("The {} is {}.", new, [True, False] * 6),
    "negated": reviews("The {} is not {}.", new, [False, True] * 6),
}
training = reviews("The {} is {}.", seen, [True, False] * 6)
probed = probe_layers(**training, tests=tests, probes="linear", description_length=False)
print(probed)
probed.plot().savefig("carries_over.png")
