"""Asking for a file."""

from pathlib import Path
from typing import Any

from qtpy.QtWidgets import QFileDialog


def ask_open_path(parent: Any, title: str, kinds: str) -> Path | None:
    """Ask for a file to read; None if the user declines."""
    name, _ = QFileDialog.getOpenFileName(parent, title, "", kinds)
    return Path(name) if name else None


def ask_save_path(parent: Any, title: str, suggestion: str, kinds: str) -> Path | None:
    """Ask for a file to write; None if the user declines."""
    name, _ = QFileDialog.getSaveFileName(parent, title, suggestion, kinds)
    return Path(name) if name else None
