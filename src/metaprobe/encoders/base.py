"""What every encoder provides."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import torch

from metaprobe.data.prompts import Passage
from metaprobe.data.tokens import Piece
from metaprobe.encoders.batching import Batcher
from metaprobe.foundation.errors import InputError, Note
from metaprobe.foundation.places import SiteKind

WINDOWED = "windowed"  # the kind of the note on a text that is longer than the model's limit


class States(NamedTuple):
    """One passage's float32 states, on the model's device."""

    passage: Passage
    words: Callable[[], torch.Tensor]  # gives (layers, words, width), which not every pooling needs
    first: torch.Tensor  # (layers, width): the first position, such as [CLS]
    last: torch.Tensor  # (layers, width): the last position
    notes: list[Note]
    own: Sequence[torch.Tensor] = ()  # each layer's vector by the model's own pooling, if any
    # For a text in several windows, the mean of their first positions, by the tokens of each.
    first_of_windows: torch.Tensor | None = None
    tokens: torch.Tensor | None = None  # (layers, tokens, width), for all, or for the chosen turns


class Encoder(Protocol):
    depth: int
    width: int
    default_pooling: str
    dtype: str  # the number format that the model computes in
    device: torch.device
    batcher: Batcher
    site: SiteKind = "residual"
    is_sentence_model: bool = False  # whether it was trained to embed single, whole texts
    heads: int = 1  # that lie side by side in a vector
    model_notes: Sequence[Note] = ()  # what is unusual about the model, whatever it reads

    @property
    def shares_beginnings(self) -> bool:
        """Whether passages that begin alike are cheaper when they are encoded together."""
        return False

    def encode(self, passages: Sequence[Passage], layers: list[int]) -> Iterator[States]:
        """Yield each passage's states, in whichever order is best for batching.

        `layers` must be in ascending order.
        """

    def notes(self, passage: Passage) -> list[Note]:
        """The notes that `encode` would give, without running the model."""

    def pieces_of(self, passage: Passage) -> list[Piece]:
        """The characters of each of `States.tokens`."""

    def use_site(self, site: SiteKind) -> None:
        """Read this site from now on. `depth` becomes its last layer."""
        if site != "residual":
            raise InputError(f"The model has no blocks of a transformer, and so no site {site!r}.")

    def layer_width(self, layer: int) -> int:
        """The width of a word's or a sentence's vector."""
        return self.width

    def describe_chats(self, passages: Iterable[Passage]) -> dict[str, Any]:
        """What a stamp must record for `repeat_chats`. Some chat templates hold the day's date."""
        if any(passage.chat or passage.messages for passage in passages):
            raise InputError(
                "The model has no chat template. Write the prompt out as a `template`, or the "
                "conversations as text."
            )
        return {}

    def repeat_chats(self, described: Mapping[str, Any]) -> None:
        """Lay chats out from now on as they were when they were described."""
        return None

    def pooled_end(self, pooling: str) -> str | None:
        """Either "first" or "last", if the pooling takes only that token of a text."""
        used = self.default_pooling if pooling == "auto" else pooling
        return used if used in ("first", "last") else None

    def token_ids(self, passage: Passage) -> list[int]:
        """What the model reads. It is empty for a model that reads words, and no white space."""
        return []
