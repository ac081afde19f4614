"""What turns the C kernels into PyTorch operators. It knows no family."""
