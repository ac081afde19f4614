"""Programs reach `mmcv._ext` through the functions and layers of `mmcv.ops`."""

import re
from collections.abc import Iterable

# The names in mmcv.ops that need a kernel which sureops lacks, in lower case without underscores.
_LACKING = re.compile(
    "activerotatedfilter|assignscorewithk|bezieralign|biasact|borderalign|carafe|contourexpand|"
    "convexg?iou|deformroipool|diffiourotated|filteredlrelu|fusedbiasleakyrelu|minareapolygons|"
    "pixelgroup|pointsinpolygons|prroipool|psamask|quadri|roialignrotated|rotatedfeaturealign|"
    "softmaxfocalloss|tinshift|upfirdn2d|upsample2d|filter2d"
)


def lacking_wrappers(names: Iterable[str]) -> list[str]:
    return sorted(name for name in names if _LACKING.search(name.lower().replace("_", "")))
