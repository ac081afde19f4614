"""The messages and stubs of segmenter.proto, compiled on import."""

import grpc

messages, services = grpc.protos_and_services("serve/segmenter.proto")

DEFAULT_ADDRESS = "127.0.0.1:50051"
POINT_BYTES = 3 * 8
