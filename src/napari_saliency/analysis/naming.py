"""Names for the rows of a table."""

from collections import Counter
from collections.abc import Iterable


def distinct(names: Iterable[str]) -> list[str]:
    """Give each repeat of a name a number.

    Examples
    --------
    >>> distinct(["logo", "title", "logo"])
    ['logo', 'title', 'logo (2)']
    """
    uses: Counter[str] = Counter()
    result = []
    for name in names:
        while uses[name]:
            uses[name] += 1
            name = f"{name} ({uses[name]})"
        uses[name] = 1
        result.append(name)
    return result
