"""Modules with the constructors of ssd.pytorch's. None has parameters or buffers."""

from collections.abc import Mapping, Sequence
from typing import Any

from torch import Tensor, nn

from sureops._errors import refusal
from sureops._torch.public import one_step

from . import operators
from .functions import make_priors, target_list

__all__ = ["Detect", "MultiBoxLoss", "PriorBox"]

_PRIOR_KEYS = (
    "min_dim",
    "feature_maps",
    "steps",
    "min_sizes",
    "max_sizes",
    "aspect_ratios",
    "clip",
)


def _check_background(names: str, bkg_label: int) -> None:
    if bkg_label != 0:
        raise refusal(names, f"bkg_label is {bkg_label!r}; the background must be class 0")


def _check_classes(names: str, num_classes: int, name: str, conf: Any) -> None:
    if isinstance(conf, Tensor) and conf.dim() == 3 and conf.shape[2] != num_classes:
        raise refusal(
            names,
            f"num_classes is {num_classes!r}, but {name} has shape {tuple(conf.shape)}, with "
            f"{conf.shape[2]} classes; both count the background",
        )


def _beside(loc: Any, value: Any) -> Any:
    """Move `value` to the device of `loc`. What is no tensor is left for the operator to refuse."""
    if isinstance(loc, Tensor) and isinstance(value, Tensor) and value.device != loc.device:
        return value.to(loc.device)
    return value


def _one_copy(loc: Any, priors: Any) -> Any:
    """DataParallel joins a copy of the priors from each device."""
    if isinstance(loc, Tensor) and isinstance(priors, Tensor) and (loc.ndim, priors.ndim) == (3, 2):
        count = loc.shape[1]
        if 0 < count < priors.shape[0] and priors.shape[0] % count == 0:
            return priors[:count]
    return priors


@one_step
def _loss(
    num_classes: int, predictions: Any, targets: Any, settings: tuple[Any, ...]
) -> tuple[Tensor, Tensor]:
    names = "MultiBoxLoss overlap_threshold=overlap_thresh neg_pos_ratio=neg_pos"
    if not isinstance(predictions, (tuple, list)) or len(predictions) != 3:
        raise refusal(
            names,
            f"predictions, of type {type(predictions).__name__}, is not the three tensors "
            "(loc, conf, priors); was the network built for training?",
        )
    loc, conf, priors = predictions
    _check_classes(names, num_classes, "conf", conf)
    priors = _beside(loc, _one_copy(loc, priors))
    targets = [_beside(loc, target) for target in target_list(names, targets)]
    loc_loss, conf_loss, _ = operators.multibox_loss(names, loc, conf, priors, targets, *settings)
    return loc_loss[None], conf_loss[None]


@one_step
def _detections(
    num_classes: int,
    loc_data: Tensor,
    conf_data: Tensor,
    prior_data: Tensor,
    settings: tuple[Any, ...],
) -> Tensor:
    names = (
        "Detect loc=loc_data scores=conf_data priors=prior_data conf_threshold=conf_thresh "
        "nms_threshold=nms_thresh"
    )
    if (
        isinstance(loc_data, Tensor)
        and isinstance(conf_data, Tensor)
        and (loc_data.ndim, conf_data.ndim) == (3, 2)
        and conf_data.shape[0] == loc_data.shape[0] * loc_data.shape[1]
    ):
        conf_data = conf_data.unflatten(0, loc_data.shape[:2])
    _check_classes(names, num_classes, "conf_data", conf_data)
    priors = _beside(loc_data, prior_data)
    return operators.ssd_detect(names, loc_data, conf_data, priors, *settings)


class PriorBox(nn.Module):
    """A module that makes SSD's priors from a configuration.

    `module()` returns `ssd_priors`: rows (cx, cy, w, h), of shape (P, 4). The constructor is that
    of ssd.pytorch's class.

    Parameters
    ----------
    cfg : dict
        The arguments of `ssd_priors`, under the keys "min_dim" (for `image_size`), "feature_maps",
        "steps", "min_sizes", "max_sizes", "aspect_ratios" and "clip". Other keys are ignored.

    Raises
    ------
    InputError
        If a key is missing; or, when called, for what `ssd_priors` refuses.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import PriorBox
    >>> cfg = dict(min_dim=64, feature_maps=[8], steps=[8], min_sizes=[12], max_sizes=[28])
    >>> PriorBox({**cfg, "aspect_ratios": [[2]], "clip": True})().shape
    torch.Size([256, 4])
    """

    def __init__(self, cfg: Mapping[str, Any]) -> None:
        super().__init__()
        missing = [key for key in _PRIOR_KEYS if not isinstance(cfg, Mapping) or key not in cfg]
        if missing:
            raise refusal("PriorBox", f"cfg must be a dict, and lacks {', '.join(missing)}")
        self.image_size, self.feature_maps = cfg["min_dim"], cfg["feature_maps"]
        self.steps, self.min_sizes, self.max_sizes = (
            cfg["steps"],
            cfg["min_sizes"],
            cfg["max_sizes"],
        )
        self.aspect_ratios, self.clip = cfg["aspect_ratios"], cfg["clip"]

    def forward(self) -> Tensor:
        names = "PriorBox image_size=min_dim ratio_counts=aspect_ratios"
        levels = (self.feature_maps, self.steps, self.min_sizes, self.max_sizes)
        return make_priors(names, self.image_size, *levels, self.aspect_ratios, self.clip)


class MultiBoxLoss(nn.Module):
    """A module for SSD's location and confidence losses.

    `module((loc, conf, priors), targets)` returns the two results of `multibox_loss`, each of shape
    (1,). It moves priors and targets to the device of `loc`, and accepts the repeated priors of
    `DataParallel`. The constructor is that of ssd.pytorch's class.

    Parameters
    ----------
    num_classes : int
        The number of classes C, counting the background.
    overlap_thresh : float
        The least IoU with a box that makes a prior positive.
    prior_for_matching : bool
        Ignored.
    bkg_label : int
        The background's class, which must be 0.
    neg_mining : bool
        Ignored: hard negatives are always mined.
    neg_pos : float
        The hard negatives to take for each positive.
    neg_overlap : float
        Ignored.
    encode_target : bool
        Ignored.
    use_gpu : bool, default True
        Ignored.
    variances : sequence of float, default (0.1, 0.2)
        Two positive numbers that scale the offsets; see `match_priors`.
    check_finite : bool, default True
        Whether NaN or infinite predictions are an error, or else give NaN losses.

    Raises
    ------
    InputError
        If `bkg_label` is not 0; or, when called, if `conf` does not have C classes, or for what
        `multibox_loss` refuses.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import MultiBoxLoss
    >>> criterion = MultiBoxLoss(2, 0.5, True, 0, True, 3, 0.5, False)
    >>> predictions = torch.zeros(1, 1, 4), torch.zeros(1, 1, 2), torch.tensor([[0.5, 0.5, 1, 1]])
    >>> criterion(predictions, [torch.tensor([[0.0, 0, 1, 1, 0]])])
    (tensor([0.]), tensor([0.6931]))
    """

    def __init__(
        self,
        num_classes: int,
        overlap_thresh: float,
        prior_for_matching: bool,
        bkg_label: int,
        neg_mining: bool,
        neg_pos: float,
        neg_overlap: float,
        encode_target: bool,
        use_gpu: bool = True,
        *,
        variances: Sequence[float] = (0.1, 0.2),
        check_finite: bool = True,
    ) -> None:
        super().__init__()
        _check_background("MultiBoxLoss", bkg_label)
        self.num_classes, self.threshold, self.negpos_ratio = num_classes, overlap_thresh, neg_pos
        self.variance, self.check_finite = variances, check_finite

    def forward(
        self, predictions: Sequence[Tensor], targets: Sequence[Tensor]
    ) -> tuple[Tensor, Tensor]:
        settings = self.variance, self.threshold, self.negpos_ratio, self.check_finite
        return _loss(self.num_classes, predictions, targets, settings)


class Detect(nn.Module):
    """A module that turns SSD's predictions into scored boxes.

    `module(loc_data, conf_data, prior_data)` returns `ssd_detect` of them: rows
    (score, x1, y1, x2, y2), of shape (B, C, top_k, 5). `conf_data` holds probabilities, of shape
    (B, P, C) or (B * P, C). The constructor is that of ssd.pytorch's class.

    Parameters
    ----------
    num_classes : int
        The number of classes C, counting the background.
    bkg_label : int
        The background's class, which must be 0.
    top_k : int
        The most candidates for one class of one image, before suppression.
    conf_thresh : float
        A candidate must score strictly above this.
    nms_thresh : float
        A box is dropped if its IoU with a kept one of its class is strictly above this.
    variances : sequence of float, default (0.1, 0.2)
        Two positive numbers that scale the offsets; see `match_priors`.

    Raises
    ------
    InputError
        If `bkg_label` is not 0; or, when called, if `conf_data` does not have C classes, or for
        what `ssd_detect` refuses.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import Detect
    >>> detect = Detect(2, 0, top_k=1, conf_thresh=0.01, nms_thresh=0.45)
    >>> priors, scores = torch.tensor([[0.5, 0.5, 1, 1]]), torch.tensor([[0.25, 0.75]])
    >>> detect(torch.zeros(1, 1, 4), scores, priors)[0, 1].tolist()
    [[0.75, 0.0, 0.0, 1.0, 1.0]]
    """

    def __init__(
        self,
        num_classes: int,
        bkg_label: int,
        top_k: int,
        conf_thresh: float,
        nms_thresh: float,
        *,
        variances: Sequence[float] = (0.1, 0.2),
    ) -> None:
        super().__init__()
        _check_background("Detect", bkg_label)
        self.num_classes, self.top_k, self.variance = num_classes, top_k, variances
        self.conf_thresh, self.nms_thresh = conf_thresh, nms_thresh

    def forward(self, loc_data: Tensor, conf_data: Tensor, prior_data: Tensor) -> Tensor:
        settings = self.top_k, self.conf_thresh, self.nms_thresh, self.variance
        return _detections(self.num_classes, loc_data, conf_data, prior_data, settings)
