"""Controls that step through a study's images, observers and trials, and play a scanpath."""

from collections.abc import Sequence
from html import escape
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import to_hex
from qtpy.QtCore import Qt, QTimer, Signal
from qtpy.QtWidgets import (
    QComboBox,
    QGridLayout,
    QHBoxLayout,
    QLabel,
    QPushButton,
    QSlider,
    QWidget,
)

from napari_saliency.viewer.study.fixations_layers import Gaze

_MOST_IN_LEGEND = 16
_FRAME_MS = 50


class Stepper(QWidget):
    """A menu between buttons for the entry before and the next one."""

    moved = Signal()

    def __init__(self, tooltip: str) -> None:
        super().__init__()
        self._values: list[Any] = []
        self.menu, self.back, self.forward = QComboBox(), _small("‹"), _small("›")
        self.setToolTip(tooltip)
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.setSpacing(2)
        for part in (self.back, self.menu, self.forward):
            row.addWidget(part)
        self.back.clicked.connect(lambda: self._step(-1))
        self.forward.clicked.connect(lambda: self._step(1))
        self.menu.currentIndexChanged.connect(self.moved)

    @property
    def value(self) -> Any:
        """What the chosen entry stands for; None for all."""
        return self._values[self.menu.currentIndex()] if self._values else None

    @value.setter
    def value(self, value: Any) -> None:
        self.menu.setCurrentIndex(self._values.index(value))

    def offer(self, entries: Sequence[tuple[str, Any]], preferred: Any = None) -> None:
        """List texts with their values. The preferred or the chosen one stays, if it is there."""
        values = [value for _, value in entries]
        chosen = next((one for one in (preferred or self.value, self.value) if one in values), None)
        self.menu.blockSignals(True)
        self.menu.clear()
        self.menu.addItems([text for text, _ in entries])
        self._values = values
        self.menu.setCurrentIndex(values.index(chosen) if chosen in values else 0)
        self.menu.blockSignals(False)

    def _step(self, by: int) -> None:
        self.menu.setCurrentIndex((self.menu.currentIndex() + by) % max(len(self._values), 1))


class Navigator(QWidget):
    """Which image, observer and trial are shown, whose colours they are, and up to what time."""

    def __init__(self) -> None:
        super().__init__()
        self.image = Stepper("The study's image to show.")
        self.observer = Stepper("Whose fixations to show and to score.")
        self.trial = Stepper("One viewing of this image to show and to score.")
        self.play_button, self.clock = _small("▶"), QLabel()
        self.play_button.setToolTip("Play the scanpaths in real time.")
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setToolTip("Show the fixations that began by this time. Scores count them all.")
        self.legend = QLabel()
        self.legend.setTextFormat(Qt.TextFormat.RichText)
        self.legend.setWordWrap(True)
        self.legend.setMinimumWidth(1)
        self.legend.setToolTip(
            "A saccade narrows to where it lands. A ring's area is its duration."
        )
        self._gaze: Gaze | None = None
        self._times, self._begun = np.empty(0), np.empty(0, bool)
        self._timer = QTimer(self)
        self._timer.setInterval(_FRAME_MS)
        self._lay_out()
        self._timer.timeout.connect(self._advance)
        self.play_button.clicked.connect(self._play_or_pause)
        self.slider.valueChanged.connect(self._reveal)
        self.hide()

    def offer(self, trial_table: pd.DataFrame, is_study: bool, image: str | None = None) -> None:
        """List what there is to step through, given a row for each trial."""
        subjects = trial_table["subject"].unique().tolist()
        self.observer.offer([("Everyone", None), *((name, name) for name in subjects)])
        if self.observer.value is not None:
            trial_table = trial_table[trial_table["subject"] == self.observer.value]
        self.image.offer([(name, name) for name in trial_table["image"].unique()], image)
        own = trial_table[trial_table["image"] == self.image.value].drop(columns="image")
        # The menu is narrow, so it names only what the other menus leave open.
        of_trials = (
            trial_table.drop(columns=["image", "trial"]).groupby("subject").nunique(dropna=False)
        )
        conditions = own[of_trials.columns[of_trials.max() > 1]].to_numpy()
        entries = []
        for subject, trial, values in zip(own["subject"], own["trial"], conditions, strict=True):
            name = f"{subject} #{trial}" if self.observer.value is None else f"Trial {trial}"
            known = (str(value) for value in values if pd.notna(value))
            entries.append((", ".join([name.strip(), *known]), (subject, trial)))
        self.trial.offer([("All trials", None), *entries])
        self.image.setVisible(is_study)

    def only(self, with_trial: bool = True) -> dict[str, Any]:
        """Return the one value, by column, that the chosen observer and trial leave."""
        if with_trial and self.trial.value is not None:
            return dict(zip(("subject", "trial"), self.trial.value, strict=True))
        return {} if self.observer.value is None else {"subject": self.observer.value}

    def follow(self, gaze: Gaze | None) -> None:
        """Explain and play what has just been drawn; with None, go out of sight."""
        self._pause()
        self._gaze = None
        self.setVisible(gaze is not None)
        if gaze is None:
            return
        subjects, self._times = gaze.subjects, gaze.times()
        keys = [
            f'<span style="color: {to_hex(tuple(gaze.palette[name]))}">●</span>&nbsp;{escape(name)}'
            for name in subjects[:_MOST_IN_LEGEND]
        ]
        rest = len(subjects) - len(keys)
        self.legend.setText(" ".join(keys) + f" and {rest:,} more" * bool(rest))
        end = int(np.clip(np.ceil(self._times.max()), 0, 2**30))
        self.slider.setRange(0, end)
        self.slider.setValue(end)
        self._gaze, self._begun = gaze, np.ones(len(self._times), bool)
        self._reveal()

    def _reveal(self) -> None:
        self.clock.setText(f"{self.slider.value() / 1000:.1f} s")
        begun = self._times <= self.slider.value()
        if self._gaze is not None and not np.array_equal(begun, self._begun):
            self._gaze.reveal(begun)
            self._begun = begun

    def _play_or_pause(self) -> None:
        if self._timer.isActive():
            self._pause()
            return
        if self.slider.value() == self.slider.maximum():
            self.slider.setValue(0)
        self.play_button.setText("■")
        self._timer.start()

    def _pause(self) -> None:
        self._timer.stop()
        self.play_button.setText("▶")

    def _advance(self) -> None:
        self.slider.setValue(self.slider.value() + _FRAME_MS)
        if self.slider.value() == self.slider.maximum():
            self._pause()

    def _lay_out(self) -> None:
        grid, first, time = QGridLayout(self), QHBoxLayout(), QHBoxLayout()
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(3)
        for part in (self.play_button, self.slider, self.clock):
            time.addWidget(part)
        for stepper in (self.image, self.observer):
            first.addWidget(stepper)
        grid.addLayout(first, 0, 0, 1, 2)
        grid.addWidget(self.trial, 1, 0)
        grid.addLayout(time, 1, 1)
        grid.addWidget(self.legend, 2, 0, 1, 2)
        for column, share in enumerate((3, 2)):
            grid.setColumnStretch(column, share)


def _small(text: str) -> QPushButton:
    button = QPushButton(text)
    button.setStyleSheet("min-width: 14px; max-width: 14px; padding: 3px")
    return button
