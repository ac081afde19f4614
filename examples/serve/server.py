"""Serve a model that examples/pointnet2.py saved. One that it exported as ONNX needs no PyTorch."""

import argparse
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import grpc
import numpy as np

import sureops
from segmentation.cloud import CloudError
from segmentation.scaling import in_spacings
from serve.models import Predictor, is_onnx, load_predictor
from serve.protocol import DEFAULT_ADDRESS, POINT_BYTES, messages, services


class Segmenter:
    """Requests run side by side: the operators release the GIL and share no state."""

    def __init__(self, predict: Predictor, classes: list[str]) -> None:
        self.predict, self.classes = predict, classes

    def segment(self, data: bytes) -> bytes:
        if len(data) % POINT_BYTES:
            raise CloudError(f"points has {len(data)} bytes; expected {POINT_BYTES} for each point")
        points = in_spacings(np.frombuffer(data, "<f8").reshape(-1, 3))
        return self.predict(points).astype(np.uint8).tobytes()

    def Segment(self, request: Any, context: Any) -> Any:
        try:
            return messages.Segmentation(classes=self.classes, labels=self.segment(request.points))
        except (sureops.InputError, CloudError) as error:
            return context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, default=Path("out/pointnet2.pt"), help=".pt or .onnx")
    parser.add_argument(
        "--address",
        default=DEFAULT_ADDRESS,
        help="there is no TLS or login; port 0 picks a free one",
    )
    parser.add_argument(
        "--device", help="for a .pt: such as cpu or cuda:1; by default, a GPU if any"
    )
    parser.add_argument("--workers", type=int, default=4, help="requests served at once")
    parser.add_argument(
        "--max-points", type=int, help="limits a message's size; 200000, or 30000 for ONNX"
    )
    options = parser.parse_args()
    if options.max_points is None:  # The time of an exported search is quadratic.
        options.max_points = 30_000 if is_onnx(options.model) else 200_000
    if options.workers < 1 or not 1 <= options.max_points <= 50_000_000:
        parser.error("--workers must be at least 1, and --max-points from 1 to 50000000")

    server = grpc.server(
        ThreadPoolExecutor(options.workers),
        maximum_concurrent_rpcs=16 * options.workers,
        options=[
            ("grpc.max_receive_message_length", options.max_points * POINT_BYTES + 16),
            ("grpc.so_reuseport", 0),
        ],
    )
    try:
        segmenter = Segmenter(*load_predictor(options.model, options.device))
        services.add_SegmenterServicer_to_server(segmenter, server)
        port = server.add_insecure_port(options.address)
    except (CloudError, RuntimeError) as error:
        sys.exit(f"server: {error}")
    server.start()
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: server.stop(grace=5))
    print(f"listening on {options.address.rpartition(':')[0]}:{port}", flush=True)
    server.wait_for_termination()


if __name__ == "__main__":
    main()
