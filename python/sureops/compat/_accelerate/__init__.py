"""`--accelerate`: sends what libraries do with slow general code to our kernels.

Each part loads when its library does. docs/accelerate.md has the rules that all of them keep.
"""

from sureops.compat._hooks import lazily

# The models of transformers that have deformable attention, each with a copy of its code.
_MODELS = (
    *("d_fine", "deformable_detr", "deimv2", "grounding_dino", "lw_detr", "mask2former"),
    *("mm_grounding_dino", "omdet_turbo", "oneformer", "pp_doclayout_v2", "pp_doclayout_v3"),
    *("pp_doclayout_v4", "rf_detr", "rt_detr", "rt_detr_v2"),
)
_DEFORMABLE = [f"transformers.models.{model}.modeling_{model}" for model in _MODELS]
_DEFORMABLE.append("mmcv.ops.multi_scale_deform_attn")

PATCHES = {
    "torch_geometric": lazily("_accelerate.pyg", "patch"),
    "torchvision": lazily("_accelerate.vision", "patch"),
    **dict.fromkeys(_DEFORMABLE, lazily("_accelerate.deformable_attention", "patch")),
}
