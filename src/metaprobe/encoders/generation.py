"""Following a model's `generate`: where in the sequences each of its forward passes stands."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import wraps
from typing import Any

from torch import Tensor

from metaprobe.encoders.runner import setting

_CACHES = ("past_key_values", "cache", "cache_params")
_PROMPTS = ("inputs", "input_ids", "inputs_embeds")


class Generation:
    """Follows a `model`, whose `body` reads the text. Positions include the prompts' padding.

    Attributes
    ----------
    prompts, options : the first argument and the keywords of the running `generate`, if any.
    start : the position of the first token of the latest pass.
    ids, cache : that pass's tokens, and its argument for the cache, by name.
    """

    def __init__(self, model: Any, body: Any) -> None:
        self.model, self.body, self.start, self._end = model, body, 0, 0
        self.prompts: Tensor | None = None
        self.ids: Tensor | None = None
        self.options: dict[str, Any] = {}
        self.cache: dict[str, Any] = {}

    def first_of_reply(self, length: int) -> int:
        """Where the reply begins among the latest pass's `length` tokens.

        Outside `generate`, a pass is a prompt unless it adds to a cache that holds tokens already.
        """
        if self.prompts is None:
            return 0 if self.start else length
        return min(max(self.prompts.shape[1] - self.start, 0), length)

    @contextmanager
    def following(self, finished: Callable[[Tensor], None] = lambda _: None) -> Iterator[None]:
        """`finished` is given the sequences of each `generate`, before that returns."""

        @wraps(plain := getattr(self.model, "generate", self.model.forward))
        def generate(*arguments: Any, **options: Any) -> Any:
            given = (*arguments[:1], *map(options.get, _PROMPTS))
            self.prompts = next((prompts for prompts in given if prompts is not None), None)
            self.options, self._end = options, 0
            try:
                output = plain(*arguments, **options)
                finished(getattr(output, "sequences", output))
                return output
            finally:
                self.prompts, self.options, self.cache = None, {}, {}

        with ExitStack() as stack:
            stack.enter_context(setting(self.model, "generate", generate))
            stack.enter_context(self.body.register_forward_pre_hook(self._locate, with_kwargs=True))
            yield

    def _locate(self, _body: Any, arguments: tuple, options: dict[str, Any]) -> None:
        self.ids = arguments[0] if arguments else options.get("input_ids")
        tokens = options["inputs_embeds"] if self.ids is None else self.ids
        self.cache = {name: options[name] for name in _CACHES if options.get(name) is not None}
        self.start = self._tokens_in(*self.cache.values()) if self.cache else 0
        self._end = self.start + tokens.shape[1]

    def _tokens_in(self, cache: Any) -> int:
        try:
            return int(cache.get_seq_length())
        except (AttributeError, ValueError):  # a recurrent model's state has no length
            return self._end
