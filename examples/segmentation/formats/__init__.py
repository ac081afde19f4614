"""One module for each kind of file, with `read(path)` and `write(path, table)`.

A table to be written has names, with x, y and z among them, and the prediction last.
"""
