from metaprobe import patch

capitals = {"France": "Paris", "Italy": "Rome", "Spain": "Madrid", "Germany": "Berlin"}
capitals |= {"Japan": "Tokyo", "Russia": "Moscow", "China": "Beijing", "Egypt": "Cairo"}
capitals |= {"Greece": "Athens", "Poland": "Warsaw", "Austria": "Vienna", "Norway": "Oslo"}
texts = [f"The capital of {country} is the city of" for country in capitals]
cities = list(capitals.values())

patched = patch(
    texts,
    texts[1:] + texts[:1],  # each corrupt text names the next country
    "gpt2",
    answers=cities,
    wrong=cities[1:] + cities[:1],
    site=["residual", "heads"],
)
print(patched)
patched.plot().savefig("traced.png")
