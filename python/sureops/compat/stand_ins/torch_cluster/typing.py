"""Optional features."""

WITH_PTR_LIST = False  # Whether torch.ops.torch_cluster.fps_ptr_list exists; fps takes a list.
