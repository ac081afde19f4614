"""Whether this package hands work to pyg_lib. It has no need to."""

WITH_PYG_LIB = False
WITH_INDEX_SORT = False
