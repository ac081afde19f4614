"""Translations of the operators into standard ONNX operators. Only an export imports this.

    graph.py         Values that behave like tensors, but add nodes to a graph.
    dynamo.py        That graph for the newer exporter, and torchscript.py for the older.
    traced_call.py   Shows the older one the calls that its tracer cannot record.
    registry.py      Finds an operator's translation, or says why there is none.
    families/        The translations, with a file for each family.
    runs.py          What several families share, as do search.py and multilinear.py.

A translation serves both exporters. It reads every size from the graph, so all of them are dynamic.
"""
