"""One module or package per old import name. They load under those names, not from here."""
