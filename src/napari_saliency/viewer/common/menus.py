"""Drop-down menus whose long entries neither widen a dock nor are cut off."""

from typing import Any

from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtWidgets import QComboBox, QStyle, QStyleOptionComboBox, QStylePainter

_LEAST_LETTERS = 6

_LIST_PADDING = 40
"""Pixels for the open list's frame, margins and scroll bar."""


class MenuFitter(QObject):
    """Opens a menu as wide as its longest entry, and shortens the closed one with an ellipsis.

    Parameters
    ----------
    menu
        The menu, which owns the fitter from then on.
    shows_value
        Whether the closed menu shows the chosen value, and only the open list its description.
    """

    def __init__(self, menu: QComboBox, shows_value: bool = False) -> None:
        super().__init__(menu)
        self._shows_value = shows_value
        menu.setSizeAdjustPolicy(menu.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        menu.setMinimumContentsLength(_LEAST_LETTERS)
        menu.installEventFilter(self)

    def eventFilter(self, menu: Any, event: Any) -> bool:
        """Paint the closed menu, and widen the list just before it opens."""
        if event.type() in (QEvent.Type.MouseButtonPress, QEvent.Type.KeyPress):
            menu.view().setMinimumWidth(menu.view().sizeHintForColumn(0) + _LIST_PADDING)
        if event.type() != QEvent.Type.Paint or menu.isEditable():
            return False
        option = QStyleOptionComboBox()
        menu.initStyleOption(option)
        box = QStyle.ComplexControl.CC_ComboBox
        field = menu.style().subControlRect(
            box, option, QStyle.SubControl.SC_ComboBoxEditField, menu
        )
        text = str(menu.currentData()) if self._shows_value else option.currentText
        middle = Qt.TextElideMode.ElideMiddle  # Layers' names tend to differ at their ends.
        option.currentText = menu.fontMetrics().elidedText(text, middle, field.width())
        with QStylePainter(menu) as painter:
            painter.drawComplexControl(box, option)
            painter.drawControl(QStyle.ControlElement.CE_ComboBoxLabel, option)
        return True
