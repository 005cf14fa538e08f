"""What every widget shares: a form, a Run button, progress, Cancel and error reports."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from magicgui.widgets import PushButton, Widget
from napari.components import ViewerModel
from napari.layers import Layer
from napari.utils.events import Event
from napari.utils.notifications import notification_manager, show_error
from qtpy.QtCore import QEvent, QTimer
from qtpy.QtWidgets import QComboBox, QHBoxLayout, QLabel, QProgressBar, QWidget

from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.progress import Progress
from napari_saliency.viewer.common.collector import COLLECTOR
from napari_saliency.viewer.common.job import Job
from napari_saliency.viewer.common.menus import MenuFitter
from napari_saliency.viewer.common.panel import Note, Panel
from napari_saliency.viewer.common.results import guard_removal

T = TypeVar("T")
C = TypeVar("C", bound=Widget | QWidget)

_POLL_MILLISECONDS = 15
_BAR_STEPS = 1000
_LABEL_DROP = 3
"""Pixels, which put a label level with the text in the first line of its field."""


class TaskWidget(Panel):
    """A dock widget whose work runs off the GUI thread.

    A subclass adds its controls with :meth:`add`, and implements :meth:`run`, which
    reads them and calls :meth:`start`.

    Parameters
    ----------
    napari_viewer
        A viewer, with or without a window.
    summary
        One sentence above the controls on what the widget does.
    action, tooltip
        The text and the tooltip of the main button.
    """

    def __init__(self, napari_viewer: ViewerModel, summary: str, action: str, tooltip: str) -> None:
        super().__init__()
        # napari hands plugins a proxy, whose layers are not identical to the real ones.
        self.viewer: ViewerModel = getattr(napari_viewer, "__wrapped__", napari_viewer)
        self.run_button = self.button(action, tooltip, self.run)
        self.cancel_button = self.button("Cancel", "Stop the work in progress.", self.cancel)
        self.progress_bar = QProgressBar()
        self.status = note()
        self._job: Job[Any] | None = None
        self._show: Callable[[Any], object] | None = None
        self._steps: Generator[None, None, object] | None = None
        self._inputs: Sequence[Layer] = ()
        self._timer = QTimer(self)
        self._timer.setInterval(_POLL_MILLISECONDS)
        self._timer.timeout.connect(self._poll)
        self._lay_out(summary)
        self._rest()
        guard_removal(self.viewer)
        self.viewer.layers.events.removing.connect(COLLECTOR.thaw_before_removal)
        self.destroyed.connect(COLLECTOR.thaw)
        self.viewer.layers.events.removed.connect(self._cancel_if_input_removed)

    def run(self) -> None:
        """Do what the main button says."""
        raise NotImplementedError

    def add(self, control: C, below: bool = False, after: Widget | None = None) -> C:
        """Add a row to the form, above the main button or ``below`` it, and return the control.

        A magicgui control gets its label beside it; buttons, check boxes and Qt widgets
        span the row. It comes last, or ``after`` another control.
        """
        field, label = control.native if isinstance(control, Widget) else control, None
        if isinstance(control, Widget) and control.label and not hasattr(control, "text"):
            label = QLabel(control.label)
            label.setContentsMargins(0, _LABEL_DROP, 0, 0)
            label.setToolTip(control.tooltip or "")
            field.setToolTip(label.toolTip())  # A slider's own misses its readout.
        section = self._results if below else self._settings
        section.add(field, label, None if after is None else after.native)
        for menu in self.findChildren(QComboBox):
            if menu.findChild(MenuFitter) is None:
                MenuFitter(menu)
        return control

    def set_visible(self, control: Widget, visible: bool) -> None:
        """Show or hide a control with its label."""
        control.native.setVisible(visible)
        for section in (self._settings, self._results):
            if label := section.label_of(control.native):
                label.setVisible(visible)

    def button(self, text: str, tooltip: str, action: Callable[[], object]) -> PushButton:
        """Return a button whose errors are reported; place it with :meth:`add`."""

        def press() -> None:
            with self.reporting_errors():
                action()

        button = PushButton(text=text, tooltip=tooltip)
        button.clicked.connect(press)
        return button

    def delayed(self, action: Callable[[], object], milliseconds: int) -> QTimer:
        """Return a timer that calls ``action`` once, so long after its latest ``start()``."""
        timer = QTimer(self)
        timer.setSingleShot(True)
        timer.setInterval(milliseconds)
        timer.timeout.connect(action)
        return timer

    @property
    def busy(self) -> bool:
        """Whether a result is awaited, or is still being shown."""
        return self._show is not None or self._steps is not None

    def start(
        self,
        work: Callable[[Progress], T],
        show: Callable[[T], object],
        inputs: Sequence[Layer] = (),
    ) -> None:
        """Call ``work(progress)`` in the background, then ``show(result)`` on the GUI thread.

        ``work`` must not touch the viewer or the controls. It is cancelled, and ``show``
        is never called, if other work starts, the widget closes, or one of the ``inputs``
        is deleted or given new data. If ``show`` is a generator (see ``steps.Steps``), the
        window redraws and answers at each of its yields.
        """
        self.cancel()
        COLLECTOR.freeze(self.viewer.layers)
        self._job = Job(work, after=self._job)
        self._show, self._inputs = show, inputs
        self.destroyed.connect(self._job.cancel)
        for layer in inputs:
            layer.events.data.connect(self._cancel_as_stale)
        self.cancel_button.enabled = True
        self.progress_bar.show()
        self._show_progress(*self._job.latest)
        self._timer.start()

    def cancel(self) -> None:
        """Stop the work in progress and drop its result."""
        if self.busy:
            if self._job:
                self._job.cancel()
            self._rest("Cancelled.")

    @contextmanager
    def reporting_errors(self) -> Iterator[None]:
        """Turn an exception into a notification, with a traceback if it is a bug."""
        try:
            yield
        except (SaliencyError, OSError) as error:
            self.status.setText(str(error))
            show_error(str(error))
        except Exception as error:
            self.status.setText(f"{type(error).__name__}: {error}")
            notification_manager.receive_error(type(error), error, error.__traceback__)

    def event(self, event: Any) -> bool:
        """Cancel when closed; napari closes a dock by taking its widget out of it."""
        kind = event.type()
        if kind == QEvent.Type.Close or (kind == QEvent.Type.ParentChange and not self.parent()):
            self.release()
        return super().event(event)

    def release(self) -> None:
        """Stop acting on the viewer, as the widget has been closed."""
        self.cancel()
        COLLECTOR.thaw()

    def _lay_out(self, summary: str) -> None:
        buttons = button_row(self.run_button, self.cancel_button)
        shares: Any = buttons.layout()
        shares.setStretch(0, 2)
        shares.setStretch(1, 1)
        self.run_button.native.setStyleSheet("font-weight: bold")
        self._settings.add(note(summary))
        self._buttons.add(buttons)
        self._buttons.add(self.progress_bar)
        self._message.add(self.status)

    def _poll(self) -> None:
        job, show = self._job, self._show
        if self._steps is not None:
            self._take_step(self._steps)
        elif job is None or show is None:
            return
        elif not job.outcome.done():
            self._show_progress(*job.latest)
        else:
            inputs = self._inputs
            self._rest()
            self._job = None
            with self.reporting_errors():
                shown = show(job.outcome.result())
                if isinstance(shown, Generator):
                    self._steps, self._inputs = shown, inputs
                    self._timer.start()
                    self._take_step(shown)

    def _take_step(self, steps: Generator[None, None, object]) -> None:
        is_over = True
        with self.reporting_errors():
            is_over = next(steps, True) is not None
        if is_over and self._steps is steps:
            self._rest(self.status.text())
        elif self._steps is steps:
            self._timer.start()  # The interval counts from the end of the step.

    def _show_progress(self, done: int, total: int, step: str) -> None:
        self.progress_bar.setMaximum(_BAR_STEPS if total else 0)
        self.progress_bar.setValue(_BAR_STEPS * done // max(total, 1))
        self.status.setText(f"{step}…")

    def _rest(self, message: str = "") -> None:
        if self._job and self._show:
            self.destroyed.disconnect(self._job.cancel)
        for layer in self._inputs:
            layer.events.data.disconnect(self._cancel_as_stale)
        self._show, self._steps, self._inputs = None, None, ()
        self._timer.stop()
        self.cancel_button.enabled = False
        self.progress_bar.hide()
        self.status.setText(message)

    def _cancel_if_input_removed(self, event: Event) -> None:
        if event.value in self._inputs:
            self.cancel()
            self.status.setText(f"Cancelled: {event.value.name} was deleted.")

    def _cancel_as_stale(self, event: Event) -> None:
        self.cancel()
        self.status.setText(f"Cancelled: {event.source.name} changed.")


def note(text: str = "") -> QLabel:
    """Return a wrapping label of plain text, so that a file's name is never read as HTML."""
    return Note(text)


def button_row(*controls: Widget) -> QWidget:
    """Return one row that holds several buttons, for :meth:`TaskWidget.add`."""
    row = QWidget()
    layout = QHBoxLayout(row)
    layout.setContentsMargins(0, 0, 0, 0)
    for control in controls:
        layout.addWidget(control.native)
    return row
