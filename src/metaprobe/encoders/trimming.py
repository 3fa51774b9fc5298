"""Whether a model would have read a text differently with the white space that was trimmed."""

from collections.abc import Iterable

from metaprobe.data.dataset import Dataset
from metaprobe.data.example import Sentence
from metaprobe.data.prompts import TEXT
from metaprobe.encoders.base import Encoder
from metaprobe.encoders.spec import STRAY_SHARE
from metaprobe.foundation.errors import InputError, Note, places

_CHOICE = "Set the task's `strip` to false to keep the white space, or to true to trim it"


def check_trimming(
    encoder: Encoder, dataset: Dataset, trimmed: Iterable[tuple], pools_last: bool
) -> list[Note]:
    """Refuse trimming that changes many texts' pooled token, and note any other that matters.

    `trimmed` is what `data.review.trimmed_cells` gives.
    """
    notes, changed = [], 0
    for row, count, cuts in trimmed:
        cells = {TEXT: dataset.sentences[row].text, **dataset.others[row]}
        cells |= {role: start + cells[role] + end for role, start, end in cuts}
        as_written = dataset.prompt.fill(Sentence.from_text(cells.pop(TEXT)), cells)
        ours, theirs = map(encoder.token_ids, (dataset.passages[row], as_written))
        spaces = " and ".join(repr(space) for _, *ends in cuts for space in ends if space)
        cause = f"{places(dataset.origins[row], count)}: trimming {spaces} from a cell changes"
        changed += count if pools_last and ours[-1:] != theirs[-1:] else 0
        if changed > STRAY_SHARE * len(dataset):
            raise InputError(f"{cause} the last token, which is the one that is pooled. {_CHOICE}.")
        if ours != theirs:
            notes.append(Note("trimmed", f"{cause} its tokens. {_CHOICE}"))
    return notes
