"""A place in a model, at which vectors are read or edited."""

from typing import Any, Literal, NamedTuple, get_args

READY = "vectors"  # stands in for the model of a task with ready vectors
UNNAMED = "model"  # the model's name when `X` is not a dict
SiteKind = Literal["residual", "attention", "mlp", "heads"]
SITES: tuple[SiteKind, ...] = get_args(SiteKind)
PLACE_COLUMNS = ["model", "site", "layer", "head"]  # the columns by which a table names a place
_UNTRAINED_FOLDER = "random"


class Place(NamedTuple):
    """One layer or head at one site of a model. Without a `layer`, it is all the site's layers."""

    model: str
    site: SiteKind = "residual"
    layer: int | None = None
    head: int | None = None
    untrained: bool = False

    @classmethod
    def from_folder(cls, folder: str, layer: int | None = None) -> "Place":
        """The place that a study stores under this `folder` name."""
        model, *marks = folder.split("+")
        site = next((site for site in SITES if site in marks), SITES[0])
        return cls(model, site, layer, untrained=_UNTRAINED_FOLDER in marks)

    @property
    def folder(self) -> str:
        """The name in a study's paths, such as "gpt2", "gpt2+heads" or "gpt2+mlp+random"."""
        site = [] if self.site == "residual" else [self.site]
        return "+".join([self.model, *site, *[_UNTRAINED_FOLDER] * self.untrained])

    @property
    def all_layers(self) -> "Place":
        return self._replace(layer=None, head=None)

    @property
    def model_title(self) -> str:
        """The model and its site for a reader, such as "gpt2" or "gpt2 (MLP, untrained)"."""
        site = {"residual": [], "mlp": ["MLP"]}.get(self.site, [self.site])
        details = [*site, *["untrained"] * self.untrained]
        return f"{self.model} ({', '.join(details)})" if details else self.model

    @property
    def layer_title(self) -> str:
        """Such as "layer 9", or "head 9.6" for that layer's head 6."""
        if self.layer is None:
            return "all layers together"
        return f"layer {self.layer}" if self.head is None else f"head {self.layer}.{self.head}"

    def columns(self, prefix: str = "") -> dict[str, Any]:
        """The place as part of a table's row."""
        return {prefix + name: getattr(self, name) for name in PLACE_COLUMNS}
