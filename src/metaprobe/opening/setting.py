"""`load_setting`, which opens one setting of a study to label new text."""

from metaprobe.foundation.artefacts import PathLike
from metaprobe.foundation.places import SiteKind
from metaprobe.migrations.stored_study import MigratedStudy
from metaprobe.prediction.setting import FittedSetting
from metaprobe.prediction.stored import StoredSetting, Wanted


def load_setting(
    study: PathLike,
    task: str | None = None,
    model: str | None = None,
    layer: int | str | None = None,
    *,
    site: SiteKind | None = None,
    source: PathLike | None = None,
    device: str | None = None,
) -> FittedSetting:
    """Load what a study has fitted on one setting, to label new text with it.

    Only the settings and fits of the config that the study last ran with are used, and only if they
    are current. Nothing is fitted again. The setting remembers its model, with the commit that was
    used, and its layer, pooling and template. When the model is first needed, a few training
    examples are embedded again, and it is refused unless their vectors are the stored ones.

    Parameters
    ----------
    study : str or path
        The study's folder, such as "results/my-study".
    task, model : str, optional
        Their names in the study's config. Each may be left out if the study has only one.
    layer : int or "last", optional
        It may be left out if there is only one, or only one with a MetaProbe. "last" is the deepest
        that the study has fitted.
    site : {"residual", "attention", "mlp", "heads"}, optional
        It may be left out if it is the residual stream, or the only one. `model` may also be the
        name of a site's folder, such as "gpt2+mlp".
    source : str or path, optional
        Where the model is now, if its folder has moved.
    device : str, optional
        A torch device. The default is a GPU if there is one.

    Returns
    -------
    FittedSetting
        It has the methods `predict` and `embed`, and the fitted estimators `direct_probe` and
        `metaprobe`, which take the vectors that `embed` gives.

    Examples
    --------
    >>> setting = load_setting("results/tiny", "own", "small", 2)
    >>> setting.methods
    ['metaprobe', 'nearest_hull', 'robust', 'ensemble']
    >>> list(setting.predict(["PRP$ number 11"]).filter(["predicted", "unfamiliar", "nearest_1"]))
    ['predicted', 'unfamiliar', 'nearest_1']
    >>> setting.metaprobe.predict_proba(setting.embed(["PRP$ number 11"])).shape
    (1, 6)

    References
    ----------
    docs/predict.md describes the columns, and how unfamiliar text is recognised.
    """
    opened = MigratedStudy(study, watch_models=False)  # `StudyModel` checks the model by its work
    stored = StoredSetting(opened, Wanted(task, model, site, layer))
    return FittedSetting(stored, None if source is None else str(source), device)
