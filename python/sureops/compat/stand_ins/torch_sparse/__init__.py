"""sureops, standing in for torch_sparse."""
