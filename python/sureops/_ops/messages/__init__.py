"""Message passing without a tensor of edges by channels."""
