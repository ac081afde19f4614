"""What scripts use to read a boolean option."""

__all__ = ["strtobool"]

_TRUE, _FALSE = ("y", "yes", "t", "true", "on", "1"), ("n", "no", "f", "false", "off", "0")


def strtobool(val: str) -> int:
    if val.lower() not in _TRUE + _FALSE:
        raise ValueError(f"strtobool: {val!r} is none of {', '.join(_TRUE + _FALSE)}")
    return int(val.lower() in _TRUE)
