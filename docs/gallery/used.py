from itertools import product

from metaprobe import intervene

nouns = "key book cup lamp coat map ticket phone ring hat bag pen toy shoe card coin".split()
places = ["near the door", "near the doors", "on the table", "on the tables"]
cases = list(product(nouns, ["", "s"], places))
texts = [f"Today the {noun}{s} {place}" for noun, s, place in cases]
numbers = ["plural" if s else "singular" for _, s, _ in cases]

used = intervene(
    texts,
    numbers,
    "distilbert/distilgpt2",
    answers={"singular": " is", "plural": " are"},  # what the model should say next
    groups=[noun for noun, *_ in cases],
    test_fraction=0.4,
    controls=10,
)
print(used)
used.plot().savefig("used.png")
