"""The layout of a dock widget, which keeps its main button and its messages in view."""

import re
from typing import Any

from qtpy.QtCore import QEvent, QObject, QSize, Qt, QTimer
from qtpy.QtWidgets import (
    QDockWidget,
    QFrame,
    QGridLayout,
    QLabel,
    QMainWindow,
    QScrollArea,
    QSizePolicy,
    QWidget,
)

_LEAST_WIDTH = 350
"""Pixels. This holds the longest dock title, and leaves half of a laptop's screen to the canvas."""

_MARGIN = 6
"""Pixels at the sides of each section."""

_MESSAGE_SHARE, _RESULTS_SHARE = 0.3, 0.35
"""The shares of the height that messages and results may take from the settings."""

_LONG_WORD = re.compile(r"\S{25,}")
_BREAK = "\N{ZERO WIDTH SPACE}"


class Note(QLabel):
    """A label of plain text that wraps, even inside a long path or name."""

    def __init__(self, text: str = "") -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)  # A file's name is never read as HTML.
        self.setWordWrap(True)
        self.setMinimumWidth(1)
        self.setText(text)

    def setText(self, text: str | None) -> None:
        """Show ``text``. An empty note takes no room."""
        super().setText(_LONG_WORD.sub(lambda word: _BREAK.join(word[0]), text or ""))
        self.setMaximumHeight(2**24 - 1 if text else 0)

    def text(self) -> str:
        """Return the text as it was set."""
        return super().text().replace(_BREAK, "")


class Section(QScrollArea):
    """Rows that scroll up and down if they must, and never sideways."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.page = QWidget()
        self._rows: list[tuple[QWidget, QLabel | None]] = []
        # A QFormLayout would misjudge the height of wrapped text, and squeeze other rows.
        self._grid = QGridLayout(self.page)
        self._grid.setColumnStretch(1, 1)
        self._grid.setContentsMargins(_MARGIN, _MARGIN // 2, _MARGIN, _MARGIN // 2)
        self.setWidget(self.page)
        self.setWidgetResizable(True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.page.installEventFilter(parent)

    def add(
        self, field: QWidget, label: QLabel | None = None, after: QWidget | None = None
    ) -> None:
        """Add a row at the end, or ``after`` another's field. With no label, it spans the row."""
        fields = [own for own, _ in self._rows]
        place = len(fields) if after is None else fields.index(after) + 1
        self._rows.insert(place, (field, label))
        for row, (own, own_label) in enumerate(self._rows[place:], place):
            if own_label is None:
                self._grid.addWidget(own, row, 0, 1, 2)
            else:
                self._grid.addWidget(own_label, row, 0, Qt.AlignmentFlag.AlignTop)
                self._grid.addWidget(own, row, 1)

    def label_of(self, field: QWidget) -> QLabel | None:
        """Return the label beside a field, if it is in this section and has one."""
        return next((label for own, label in self._rows if own is field), None)

    def place(self, top: int, width: int, height: int) -> None:
        """Take this part of the panel, with a scroll bar only if the rows need one."""
        # Left to itself, a scroll bar narrows the text until that does need scrolling.
        fits, policy = height >= self.needed_height(width), Qt.ScrollBarPolicy
        self.setVerticalScrollBarPolicy(
            policy.ScrollBarAlwaysOff if fits else policy.ScrollBarAlwaysOn
        )
        inner = width if fits else width - self._bar_width()
        self.page.setMinimumHeight(self.needed_height(inner) - 2 * self.frameWidth())
        self.setGeometry(0, top, width, height)

    def _bar_width(self) -> int:
        bar: Any = self.verticalScrollBar()
        return bar.sizeHint().width()

    def needed_width(self) -> int:
        """Return the width that cuts off no row, with room for a scroll bar."""
        return self._grid.totalMinimumSize().width() + self._bar_width() + 2 * self.frameWidth()

    def needed_height(self, width: int) -> int:
        """Return the height that needs no scrolling."""
        frame = 2 * self.frameWidth()  # napari's style sheet gives it one.
        if self._grid.hasHeightForWidth():
            return frame + self._grid.totalHeightForWidth(width - frame)
        return frame + self._grid.totalSizeHint().height()


class Panel(QWidget):
    """Settings, buttons, a message and results, from top to bottom.

    On a short screen the settings and the results scroll, each by itself, while the buttons and
    the message stay where they are. The dock cannot be made narrower than the widest row.
    """

    def __init__(self) -> None:
        super().__init__()
        self._changed = QTimer(self)
        self._changed.setSingleShot(True)
        self._changed.timeout.connect(self._arrange)
        self._sections = [Section(self) for _ in range(4)]
        self._settings, self._buttons, self._message, self._results = self._sections
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)

    def sizeHint(self) -> QSize:
        """Ask for the width and the height that need no scrolling."""
        width = self._needed_width()
        return QSize(width, sum(section.needed_height(width) for section in self._sections))

    def resizeEvent(self, event: Any) -> None:
        """Share out the new height."""
        self._arrange()

    def eventFilter(self, watched: QObject | None, event: Any) -> bool:
        """Share out the height again when a section's rows change."""
        if event.type() == QEvent.Type.LayoutRequest:
            self._changed.start(0)  # By then every layout inside has taken the change in.
        return False

    def _needed_width(self) -> int:
        return max([_LEAST_WIDTH, *(section.needed_width() for section in self._sections)])

    def _arrange(self) -> None:
        width, height = self.width(), self.height()
        settings, buttons, message, results = (one.needed_height(width) for one in self._sections)
        message = min(message, round(_MESSAGE_SHARE * height))
        free = max(height - buttons - message, 0)
        settings = max(min(settings, free - min(results, round(_RESULTS_SHARE * height))), 0)
        top, heights = 0, (settings, buttons, message, min(results, free - settings))
        for section, own in zip(self._sections, heights, strict=True):
            section.place(top, width, own)
            top += own
        if isinstance(dock := self.parentWidget(), QDockWidget):
            # napari gives every dock a minimum size of its own, which overrides the widget's.
            needed, window = self._needed_width(), dock.parentWidget()
            is_narrow = dock.width() < needed
            dock.setMinimumWidth(needed)
            if is_narrow and isinstance(window, QMainWindow):
                window.resizeDocks([dock], [needed], Qt.Orientation.Horizontal)
