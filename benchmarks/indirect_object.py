"""The indirect-object task of Wang and others (2023), in model-written sentences."""

from itertools import product

PLACES = ("store", "park", "school", "station", "garden", "office", "market", "beach", "hospital")
THINGS = ("drink", "book", "ring", "snack", "ball")
ANSWERS = {"Mary": " Mary", "John": " John"}
# The heads of their circuit that act at the last token.
CIRCUIT = {
    *((9, 9), (9, 6), (10, 0), (10, 7), (11, 10)),  # name movers, and negative ones
    *((9, 0), (9, 7), (10, 1), (10, 2), (10, 6), (10, 10), (11, 2), (11, 9)),  # their backups
    *((7, 3), (7, 9), (8, 6), (8, 10)),  # subject inhibition
}


def examples(count: int = 80) -> tuple[list[str], list[str]]:
    """Texts, and the name that should follow each."""
    names = [("Mary", "John"), ("John", "Mary")]
    every = list(product(THINGS, PLACES, names, names))[:count]
    texts = [
        f"When {one} and {other} went to the {place}, {giver} gave a {thing} to"
        for thing, place, (one, other), (giver, _) in every
    ]
    return texts, [receiver for *_, (_, receiver) in every]
