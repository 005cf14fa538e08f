"""A reader for each maker of eye trackers. Each gives a ``Recording``.

To read another tracker's tables, describe them in a new module as ``formats.Format`` says,
and add them to ``dispatch.FORMATS``.
"""
