"""Serve a model that examples/pointnet2.py saved."""

import argparse
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import grpc
import numpy as np
import torch
from torch import nn

import sureops
from devices import add_device_option
from pointnet2 import PointNet2
from segmentation.cloud import CloudError
from segmentation.command import load_model
from segmentation.training import normalise, predict
from serve.protocol import DEFAULT_ADDRESS, POINT_BYTES, messages, services


class Segmenter:
    """Requests run side by side: the operators release the GIL and share no state."""

    def __init__(self, model: nn.Module, classes: list[str]) -> None:
        self.model, self.classes = model, classes

    def segment(self, data: bytes) -> bytes:
        if len(data) % POINT_BYTES:
            raise CloudError(f"points has {len(data)} bytes; expected {POINT_BYTES} for each point")
        points = normalise(np.frombuffer(data, "<f8").reshape(-1, 3))
        return predict(self.model, points).to(torch.uint8).numpy().tobytes()

    def Segment(self, request: Any, context: Any) -> Any:
        try:
            return messages.Segmentation(classes=self.classes, labels=self.segment(request.points))
        except (sureops.InputError, CloudError) as error:
            return context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, default=Path("out/pointnet2.pt"))
    parser.add_argument(
        "--address",
        default=DEFAULT_ADDRESS,
        help="there is no TLS or login; port 0 picks a free one",
    )
    add_device_option(parser)
    parser.add_argument("--workers", type=int, default=4, help="requests served at once")
    parser.add_argument("--max-points", type=int, default=200_000, help="limits a message's size")
    options = parser.parse_args()
    if options.workers < 1 or not 1 <= options.max_points <= 50_000_000:
        parser.error("--workers must be at least 1, and --max-points from 1 to 50000000")
    torch.set_num_threads(1)  # The workers fill the cores.

    server = grpc.server(
        ThreadPoolExecutor(options.workers),
        maximum_concurrent_rpcs=16 * options.workers,
        options=[
            ("grpc.max_receive_message_length", options.max_points * POINT_BYTES + 16),
            ("grpc.so_reuseport", 0),
        ],
    )
    try:
        model, classes = load_model(options.model, PointNet2)
        services.add_SegmenterServicer_to_server(
            Segmenter(model.to(options.device), classes), server
        )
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
