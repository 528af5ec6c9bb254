"""Self-contained HTML reports."""


def write_report(folder: str) -> None:
    pass
