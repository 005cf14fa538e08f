"""A control that chooses fixation tables and says how to read them."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from magicgui.widgets import CheckBox, ComboBox, Container, LineEdit, PushButton
from qtpy.QtWidgets import QFileDialog, QFormLayout, QLabel, QWidget

from napari_saliency.gaze.options import READER_OPTIONS, Option, parse_options, read_for_images

if TYPE_CHECKING:
    import pandas as pd

_TABLES = "Fixations (*.csv *.tsv *.txt *.asc *.xls *.xlsx);;All files (*)"
_LABELS = {"image": "Image name"}


class PathEdit(Container):
    """A line for a path, with buttons that browse for a file of some ``kinds`` or a folder."""

    def __init__(self, label: str, hint: str, tooltip: str, kinds: str = "") -> None:
        self.line = LineEdit(tooltip=tooltip)
        self.line.native.setPlaceholderText(hint)
        self.line.native.setMinimumWidth(40)
        buttons = [PushButton(text="Folder…", tooltip="Choose a folder.")]
        buttons[0].clicked.connect(
            lambda: self._take(QFileDialog.getExistingDirectory(self.native))
        )
        if kinds:
            buttons.insert(0, PushButton(text="File…", tooltip="Choose a file."))
            ask = partial(QFileDialog.getOpenFileName, caption=label, filter=kinds)
            buttons[0].clicked.connect(lambda: self._take(ask(self.native)[0]))
        super().__init__(
            widgets=[self.line, *buttons], layout="horizontal", labels=False, label=label
        )
        self.margins, self.tooltip = (0, 0, 0, 0), tooltip

    @property
    def path(self) -> Path | None:
        """The path, or None while the line is blank."""
        text = self.line.value.strip().strip('"')
        return Path(text).expanduser() if text else None

    def _take(self, name: str) -> None:
        if name:
            self.line.value = name


class FixationsControl(QWidget):
    """A table or a folder of tables, and the reader's options, folded away until needed."""

    def __init__(self, hint: str = "a table or an export") -> None:
        super().__init__()
        self.table = PathEdit(
            "Fixations",
            hint,
            "A CSV, TSV or xlsx table, an export of EyeLink, Tobii, SMI, Gazepoint or Pupil,\n"
            "or a folder of them. Positions are in pixels unless the file says otherwise.",
            _TABLES,
        )
        self.unfold = CheckBox(
            text="Reading options", tooltip="Say what the file does not: columns, screen, units…"
        )
        self.fields = {name: _field(option) for name, option in READER_OPTIONS.items()}
        folded = QWidget()
        rows, form = QFormLayout(folded), QFormLayout(self)
        for name, field in self.fields.items():
            rows.addRow(_LABELS.get(name, name.replace("_", " ").capitalize()), field.native)
        form.addRow(QLabel(self.table.label), self.table.native)
        form.addRow(self.unfold.native)
        form.addRow(folded)
        for layout in (rows, form):
            layout.setContentsMargins(0, 0, 0, 0)
            layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        folded.hide()
        self.unfold.native.toggled.connect(folded.setVisible)

    def options(self) -> dict[str, Any]:
        """Return the arguments of ``read_fixations`` that are set, or say which is wrong."""
        return parse_options({name: field.value for name, field in self.fields.items()})

    def reader(self) -> Callable[..., "pd.DataFrame | None"]:
        """Return ``read(images, progress=...)`` for a worker; it gives None without a table."""
        return partial(read_for_images, self.table.path, options=self.options())


def _field(option: Option) -> ComboBox | LineEdit:
    tooltip = option.help.replace(". ", ".\n")
    if option.choices:
        choices = [("automatic", ""), *((choice, choice) for choice in option.choices)]
        return ComboBox(choices=choices, tooltip=tooltip)
    line = LineEdit(tooltip=tooltip)
    line.native.setPlaceholderText(option.example.replace("|", ", "))
    return line
