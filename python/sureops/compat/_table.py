"""Every stand-in, and each way in which a program can ask for it.

The launcher, `sureops enable`, `sureops doctor` and the docs read this table. Python loads it as it
starts, so it imports nothing.
"""

from __future__ import annotations


class StandIn:
    """One package or extension that sureops serves.

    name          What `--keep` and `--replace` call it.
    origin        Where it comes from, for the docs and `doctor`.
    module        Its module or package in `stand_ins/`; by default `name`.
    imports       The names that import it; by default `name`. "parent.child" is a child of the
                  user's own package, and "*.child" a child of any package.
    loads         (name, source file) for each call of torch.utils.cpp_extension.load that builds
                  it. Both may hold the wildcards of fnmatch.
    distribution  (name, version) for importlib.metadata, pkg_resources and pip.
    namespace     Its operators under torch.ops, which stored TorchScript files name.
    cuda_only     Its Python wrappers refuse a tensor unless `is_cuda`. With --cuda-as-cpu, that is
                  true in each module that imports it.
    cuda_callers  Modules that call it only on a GPU, and otherwise run slower code of their own.
                  With --cuda-as-cpu, these are told that there is one.
    used_by       Libraries that import it, so that `doctor` counts their users among its own.
    requires      What to install with pip, to get the Python that calls it.

    What a program gets when another module has the name follows from these; see _choice.py.

    partial       The real package has more than we serve, so it is kept if it imports.
    signature     A regular expression for a file of the original. Under a common name, a binary
                  is replaced only if it matches. Python source that matches is the original's,
                  and not the user's own.
    distinctive   Nothing else has this name, so an installed module is the original.
    landmarks     The parent's name is a common one, so its folder must hold one of these paths.
    orphan        The child is served even if its parent is nowhere.
    private       Libraries probe for this name and then expect all of the package, so only import
                  statements outside installed libraries get the stand-in.
    enabled_by    "legacy" or "replace", if it is served only with that option.
    policy        A module in `policies/` with further rules.
    """

    def __init__(
        self,
        name: str,
        origin: str,
        *,
        module: str = "",
        imports: tuple[str, ...] | None = None,
        loads: tuple[tuple[str, str], ...] = (),
        distribution: tuple[str, str] | None = None,
        namespace: str = "",
        cuda_only: bool = False,
        cuda_callers: tuple[str, ...] = (),
        used_by: tuple[str, ...] = (),
        requires: str = "",
        partial: bool = False,
        signature: bytes = b"",
        distinctive: bool = False,
        landmarks: tuple[str, ...] = (),
        orphan: bool = False,
        private: bool = False,
        enabled_by: str = "",
        policy: str = "",
    ) -> None:
        self.name, self.origin, self.module = name, origin, module or name
        self.imports = (name,) if imports is None else imports
        self.loads, self.distribution, self.namespace = loads, distribution, namespace
        self.partial, self.signature, self.distinctive = partial, signature, distinctive
        self.landmarks, self.orphan, self.private = landmarks, orphan, private
        self.cuda_only, self.enabled_by, self.policy = cuda_only, enabled_by, policy
        self.cuda_callers, self.used_by, self.requires = cuda_callers, used_by, requires


# By name, in any letter case.
TABLE = [
    StandIn("_ext", "DCNv2", cuda_only=True, signature=rb"dcn_v2_forward"),
    StandIn("apex", "NVIDIA's apex", partial=True, private=True, enabled_by="legacy"),
    StandIn(
        "bev_pool_ext",
        "OpenPCDet, which imports it for every model; not computed",
        imports=("*.bev_pool_ext",),
        partial=True,
    ),
    StandIn("chamfer", "Point-MAE, PoinTr and GRNet; AtlasNet"),
    StandIn(
        "chamfer_3D",
        "ChamferDistancePytorch",
        imports=("chamfer_3D", "chamfer_2D", "chamfer_5D", "chamfer_6D"),
        loads=(("chamfer_[2356]D", "chamfer*"),),
    ),
    StandIn("channelnorm_cuda", "flownet2-pytorch"),
    StandIn("correlation_cuda", "flownet2-pytorch"),
    StandIn("cumm", "cumm, which spconv needs", partial=True, distinctive=True),
    StandIn("D3D", "D3Dnet", distribution=("D3D", "1.0"), cuda_only=True),
    StandIn(
        "DCN",
        "D3Dnet's earlier releases; Deformable-Convolution-V2-PyTorch",
        distribution=("DCN", "1.0"),
        cuda_only=True,
        # Binaries only: the mangled C++ name ends with an `i` for each of 11 or 15 int arguments.
        signature=rb"deform_conv_(cuda_)?forward\w{1,80}i{11}",
    ),
    StandIn("dcn_v2", "DCNv2's layers"),
    StandIn("DCNv3", "InternImage", distribution=("DCNv3", "1.1")),
    StandIn(
        "deform_conv_ext",
        "BasicSR",
        imports=("basicsr.ops.dcn.deform_conv_ext",),
        loads=(("deform_conv", "deform_conv_ext.cpp"),),
        cuda_only=True,
    ),
    StandIn("distutils", "Python before 3.12", enabled_by="legacy"),
    StandIn("emd", "MSN's auction, as in PoinTr", cuda_only=True),
    StandIn("emd_cuda", "PyTorchEMD", cuda_only=True),
    StandIn(
        "faster_rcnn",
        "faster-rcnn.pytorch",
        module="maskrcnn_benchmark",
        imports=("model._C",),
        landmarks=("csrc/ROIAlign.h", "roi_layers"),
    ),
    StandIn("flash_attn", "flash-attention", partial=True, distinctive=True, private=True),
    StandIn(
        "gridding",
        "GRNet's extensions, which PoinTr imports; they raise when called",
        imports=("gridding", "gridding_distance", "cubic_feature_sampling"),
    ),
    StandIn(
        "ingroup_inds_cuda",
        "OpenPCDet, which imports it for every model; not computed",
        imports=("*.ingroup_inds_cuda",),
        partial=True,
    ),
    StandIn(
        "iou3d_nms_cuda", "OpenPCDet; CenterPoint", imports=("*.iou3d_nms_cuda", "iou3d_nms_cuda")
    ),
    StandIn("knn_cuda", "KNN_CUDA", distribution=("KNN_CUDA", "0.2"), distinctive=True),
    StandIn("knn_cuda_ext", "KNN_CUDA's kernel", imports=(), loads=(("knn", "knn.cu"),)),
    StandIn("knn_pytorch", "GraspNet; DenseFusion"),
    StandIn(
        "maskrcnn_benchmark",
        "maskrcnn-benchmark; FCOS",
        imports=("maskrcnn_benchmark._C", "fcos_core._C"),
    ),
    StandIn(
        "mmcv",
        "mmcv, under mmdetection, mmdetection3d and mmsegmentation",
        module="mmcv_ext",
        imports=("mmcv._ext",),
        cuda_callers=("mmcv.ops.multi_scale_deform_attn", "mmdet.models.losses.focal_loss"),
        used_by=("mmcv.ops", "mmdet", "mmdet3d", "mmseg"),
        requires="mmcv-lite<2.2",
        partial=True,
        policy="mmcv",
    ),
    StandIn(
        "MultiScaleDeformableAttention",
        "Deformable DETR and its descendants; GroundingDINO",
        imports=("MultiScaleDeformableAttention", "groundingdino._C"),
        distribution=("MultiScaleDeformableAttention", "1.0"),
    ),
    StandIn("pcdet_version", "OpenPCDet's setup.py", imports=("pcdet.version",)),
    StandIn("pkg_resources", "earlier releases of setuptools", enabled_by="legacy"),
    StandIn(
        "fused_act_ext",
        "stylegan2-pytorch; BasicSR",
        imports=("basicsr.ops.fused_act.fused_act_ext",),
        loads=(("fused", "fused_bias_act.cpp"),),
    ),
    StandIn(
        "pointnet2_batch_cuda",
        "OpenPCDet; openpoints",
        imports=("pointnet2_batch_cuda", "*.pointnet2_batch_cuda"),
    ),
    StandIn(
        "pointnet2_cuda",
        "Pointnet2.PyTorch; PointRCNN",
        module="pointnet2_batch_cuda",
        imports=("pointnet2_cuda", "*.pointnet2_cuda"),
    ),
    StandIn(
        "pointnet2_ext",
        "VoteNet; GraspNet; Pointnet2_PyTorch",
        imports=("pointnet2._ext", "pointnet2_ops._ext"),
        loads=(("_ext", "ball_query_gpu.cu"),),
        orphan=True,
    ),
    # Forks change its Python files, so those are kept.
    StandIn(
        "pointnet2_ops",
        "Pointnet2_PyTorch",
        distribution=("pointnet2_ops", "3.0.0"),
        partial=True,
    ),
    StandIn(
        "pointnet2_stack_cuda",
        "OpenPCDet",
        imports=("pointnet2_stack_cuda", "*.pointnet2_stack_cuda"),
    ),
    StandIn(
        "pointops",
        "Pointcept; Point Transformer V2",
        distribution=("pointops", "1.0"),
        signature=rb"pointops\._C\b|knn_query_cuda",
    ),
    StandIn("pointops_cuda", "Point Transformer; openpoints"),
    StandIn(
        "pyg_lib",
        "pyg-lib",
        distribution=("pyg-lib", "0.6.0"),
        namespace="pyg",
        partial=True,
        distinctive=True,
        policy="pyg_lib",
    ),
    StandIn(
        "pytorch3d",
        "PyTorch3D",
        distribution=("pytorch3d", "0.7.9"),
        partial=True,
        distinctive=True,
        private=True,
    ),
    StandIn("resample2d_cuda", "flownet2-pytorch"),
    StandIn(
        "roiaware_pool3d_cuda",
        "OpenPCDet",
        imports=("*.roiaware_pool3d_cuda", "roiaware_pool3d_cuda"),
    ),
    StandIn(
        "roipoint_pool3d_cuda",
        "OpenPCDet",
        imports=("*.roipoint_pool3d_cuda", "roipoint_pool3d_cuda"),
    ),
    StandIn("shift_cuda", "Shift-GCN", cuda_only=True),
    StandIn("simple_knn", "Gaussian splatting", imports=("simple_knn._C",), orphan=True),
    StandIn(
        "spatial_correlation_sampler",
        "Pytorch-Correlation-extension",
        distribution=("spatial-correlation-sampler", "0.5.0"),
        distinctive=True,
    ),
    StandIn(
        "spconv",
        "spconv 1.2 and 2.3",
        distribution=("spconv", "2.3.8"),
        partial=True,
        distinctive=True,
    ),
    StandIn(
        "ssd",
        "ssd.pytorch's loss and Detect, which are Python that no longer runs",
        imports=("layers.modules.multibox_loss", "layers.functions.detection"),
        enabled_by="replace",
    ),
    StandIn(
        "torch_cluster",
        "pytorch_cluster",
        distribution=("torch-cluster", "1.6.3"),
        namespace="torch_cluster",
        signature=rb"torch\.ops\.torch_cluster",
        distinctive=True,
    ),
    StandIn(
        "torch_scatter",
        "pytorch_scatter",
        distribution=("torch-scatter", "2.1.2"),
        namespace="torch_scatter",
        signature=rb"torch\.ops\.torch_scatter",
        distinctive=True,
    ),
    StandIn(
        "torch_sparse",
        "pytorch_sparse",
        distribution=("torch-sparse", "0.6.18"),
        namespace="torch_sparse",
        partial=True,
        distinctive=True,
    ),
    StandIn(
        "torch_spline_conv",
        "pytorch_spline_conv",
        distribution=("torch-spline-conv", "1.2.2"),
        namespace="torch_spline_conv",
        signature=rb"torch\.ops\.torch_spline_conv",
        distinctive=True,
    ),
    StandIn(
        "upfirdn2d_ext",
        "stylegan2-pytorch; BasicSR",
        imports=("basicsr.ops.upfirdn2d.upfirdn2d_ext",),
        loads=(("upfirdn2d", "upfirdn2d.cpp"),),
    ),
]


def normalised(name: str) -> str:
    """Return the form in which two spellings of a distribution's name are equal."""
    return name.lower().replace("-", "_").replace(".", "_")


def named(name: str) -> StandIn | None:
    """Return the row that a user means: by its name, an import name or its distribution's."""
    for row in TABLE:
        spellings = (row.name, *row.imports, *(row.distribution or ())[:1])
        if normalised(name) in map(normalised, spellings):
            return row
    return None


def for_import(name: str) -> list[StandIn]:
    """Return the rows that may answer an import of this full name, the most specific first."""
    parent, _, child = name.rpartition(".")
    exact = [row for row in TABLE if name in row.imports]
    return exact + [row for row in TABLE if parent and f"*.{child}" in row.imports]


def for_load(name: str, sources: list[str]) -> StandIn | None:
    """Return the row that answers `cpp_extension.load(name, sources)`."""
    from fnmatch import fnmatchcase

    files = [source.replace("\\", "/").rpartition("/")[2] for source in sources]
    for row in TABLE:
        for module, source in row.loads:
            if fnmatchcase(name, module) and any(fnmatchcase(file, source) for file in files):
                return row
    return None
