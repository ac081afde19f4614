"""PointNet++ behind a gRPC server. See docs/deploy.md."""
