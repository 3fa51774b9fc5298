"""A toy input format, with `label|text` on each line. A test installs it."""

from metaprobe.data.example import Example, Sentence
from metaprobe.data.readers.text import filled_lines


def read_bars(path, spec):
    for origin, line in filled_lines(path, spec.encoding):
        label, text = line.split("|", 1)
        yield Example(Sentence.from_text(text), (), label, origin)
