"""Stand-ins that must sometimes give way.

A module here has the name of its stand-in, and one function:

    def choose(ours: ModuleSpec, theirs: ModuleSpec | None) -> ModuleSpec | None

`theirs` is what the import would have found without sureops. The result is what it gets; None
lets the import go on as usual. A stand-in without a policy always wins.
"""
