"""One module a topic, each with ``run(data: Path) -> Iterator[Row]``."""
