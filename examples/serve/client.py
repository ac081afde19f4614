"""Send a cloud to the server, and print how many points each class has."""

import argparse
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import grpc

from segmentation.cloud import CloudError
from segmentation.files import read_cloud
from segmentation.scene import generate_scene
from serve.protocol import DEFAULT_ADDRESS, messages, services


def connect(address: str) -> Any:
    return grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)])


def segment(channel: Any, points: bytes) -> Any:
    return services.SegmenterStub(channel).Segment(messages.Cloud(points=points), timeout=60)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cloud", nargs="?", type=Path, help="by default, a generated scene")
    parser.add_argument("--address", default=DEFAULT_ADDRESS)
    options = parser.parse_args()
    try:
        cloud = read_cloud(options.cloud) if options.cloud else generate_scene(seed=1)
        with connect(options.address) as channel:
            answer = segment(channel, cloud.points.astype("<f8").tobytes())
    except CloudError as error:
        sys.exit(f"client: {error}")
    except grpc.RpcError as error:
        sys.exit(f"client: {error.code().name}: {error.details()}")
    for label, count in sorted(Counter(answer.labels).items()):
        print(f"{answer.classes[label]}: {count}")


if __name__ == "__main__":
    main()
