"""Argument handling for the grouping family."""

from collections.abc import Sequence

from sureops._errors import refusal

KNN_INTERPOLATION = "knn_interpolation x=points y=queries ptr_x=ptr ptr_y=query_ptr index=points"


def check_same_rows(names: str, features: Sequence[int], points: Sequence[int]) -> None:
    """Compare two shapes. No kernel sees both, when one searches and another gathers."""
    if features and points and features[0] != points[0]:
        raise refusal(
            names,
            f"{{features}} has shape {tuple(features)}, but {{points}} has shape {tuple(points)}; "
            "they need the same number of rows",
        )
