"""How laboratories write a value below a detection limit, in a file or in a frame."""

import re

BELOW_LIMIT = re.compile(
    r"([<≤]=? ?|below )(l?lo[dq]|m?dl|rl)|b(dl|ql|lo?[dq])|n\.?d\.?|not detected", re.IGNORECASE
)
