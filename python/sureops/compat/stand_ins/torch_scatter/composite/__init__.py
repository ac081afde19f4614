"""Reductions that take several passes over a slot."""

from .logsumexp import *
from .softmax import *
from .std import *
