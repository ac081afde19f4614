"""What old training scripts expect of their libraries, and newer releases have removed.

Each part loads when its library does. Whole packages that are gone, such as `pkg_resources`, are
stand-ins that `_table.py` marks as enabled by this option.
"""

from sureops.compat._hooks import lazily

RESTORERS = {
    library: lazily(f"_legacy.{part}", function)
    for library, part, function in (
        ("collections", "stdlib", "restore_abstract_classes"),
        ("importlib", "stdlib", "restore_importlib"),
        ("inspect", "stdlib", "restore_getargspec"),
        ("pkgutil", "stdlib", "restore_pkgutil"),
        ("time", "stdlib", "restore_clock"),
        ("numpy", "arrays", "restore_aliases"),
        ("numpy.random", "arrays", "restore_ragged_choice"),
        ("scipy.misc", "images", "restore"),
        ("torch", "pytorch", "restore"),
        ("torch.utils.model_zoo", "pytorch", "restore_downloads"),
        ("torch.optim.lr_scheduler", "parameters", "restore_verbose"),
        ("torchvision", "vision", "restore"),
        ("torch_scatter", "scatter", "restore_fill_value"),
        ("pytorch_lightning.core.mixins.hparams_mixin", "lightning", "restore_hparams"),
        ("lightning.pytorch.core.mixins.hparams_mixin", "lightning", "restore_hparams"),
        ("yaml", "parameters", "restore_default_loader"),
        ("yapf.yapflib.yapf_api", "parameters", "restore_verify"),
    )
}
