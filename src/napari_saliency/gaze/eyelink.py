"""EyeLink's ASC files, which are logs and not tables."""

import re
from dataclasses import dataclass, field
from itertools import groupby

from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.progress import Progress, tracked

_SIGNATURE = re.compile(rb"\A\s*\*\* (?:CONVERTED FROM|DATE:)|^EFIX [LR]\s", re.MULTILINE)
_EVENT = re.compile(rb"\n((?:EFIX|MSG|START|EVENTS)[ \t][^\n]*)")
_FIXATION = re.compile(r"EFIX\s+([LR])\s+(\d+(?:\.\d+)?)\s+\S+\s+(\S+)\s+(\S+)\s+(\S+)")
_MESSAGE = re.compile(r"MSG\s+(\d+(?:\.\d+)?)\s+(?:(-?\d+)\s+)?(.*)")
_SCREEN = re.compile(r"(?:GAZE|DISPLAY)_COORDS[ =]*" + r"[\s,]+".join([r"(-?\d+(?:\.\d*)?)"] * 4))
_IMAGE = re.compile(r"!V IMGLOAD (FILL|CENTER|TOP_LEFT)\s+(.+?)((?:\s+-?\d+(?:\.\d*)?){0,4})$")
_VARIABLE = re.compile(r"(?:!V TRIAL_VAR|var)\s+(\S+)\s+(.*)")
_SAME_FRAME_MS = 20

Row = dict[str, object]


@dataclass
class _Trial:
    variables: Row = field(default_factory=dict)
    images: list[tuple[float, Row]] = field(default_factory=list)
    fixations: list[tuple[str, str]] = field(default_factory=list)
    """The start of each, and its cells."""

    def show(self, time: float, image: Row) -> None:
        """Add an image. Two shown side by side get a joint name, which matches no file."""
        if self.images:
            then, last = self.images[-1]
            if abs(time - then) < _SAME_FRAME_MS and last | {"IMGLOAD": 0} != image | {
                "IMGLOAD": 0
            }:
                names = (re.split(r"[\\/]", str(one["IMGLOAD"]))[-1] for one in (last, image))
                self.images.pop()
                image = {"IMGLOAD": " and ".join(names)}
        self.images.append((time, image))

    def image_under(self, fixation: tuple[str, str]) -> Row:
        """Return a trial's only image, as Data Viewer does, or else the last one shown."""
        if len(self.images) < 2:
            return self.images[0][1] if self.images else {}
        start = float(fixation[0])
        return next((image for shown, image in reversed(self.images) if shown <= start), {})


def is_asc(head: bytes) -> bool:
    """Return whether a text starts as an ASC file does."""
    return bool(_SIGNATURE.search(head))


def asc_to_table(log: bytes, progress: Progress) -> bytes:
    """Return a tab-separated table of the fixations, with their trials' images and variables."""
    trials, title = [_Trial()], ""
    screen: tuple[float, ...] = ()
    has_trial_ids = b"TRIALID" in log
    for count, event in enumerate(_EVENT.finditer(b"\n" + log)):
        if count % 20_000 == 0:
            progress(event.start(), len(log), "Reading fixations")
        line = event[1].decode().strip()
        if line.startswith("EFIX"):
            if found := _FIXATION.match(line):
                trials[-1].fixations.append((found[2], "\t".join(found.group(1, 3, 4, 5))))
        elif line.startswith("EVENTS") and "HREF" in line:
            raise SaliencyError("The positions are head-referenced. Convert with gaze positions.")
        elif line.startswith("START") and not has_trial_ids and trials[-1].fixations:
            trials.append(_Trial())
        elif message := _MESSAGE.match(line):
            time, text = float(message[1]) - float(message[2] or 0), message[3]
            if text.startswith("TRIALID"):
                trials.append(_Trial({"TRIALID": text.removeprefix("TRIALID").strip()}))
            elif found := _SCREEN.match(text):
                left, top, right, bottom = map(float, found.groups())
                # Programs disagree on whether the last pixel is included; sizes are even.
                screen = tuple((side + 1) // 2 * 2 for side in (right - left, bottom - top))
                title = "Screen resolution: {:.0f} x {:.0f}\n".format(*screen)
            elif found := _IMAGE.match(text):
                trials[-1].show(time, _place(found, screen))
            elif found := _VARIABLE.match(text):
                trials[-1].variables[found[1]] = found[2]
    return (title + _tabulate(trials, progress)).encode()


def _place(message: re.Match[str], screen: tuple[float, ...]) -> Row:
    """Return where an IMGLOAD message puts its image."""
    mode, name, numbers = message[1], message[2], [float(n) for n in message[3].split()]
    if mode == "FILL":
        numbers = [0, 0, *screen] if screen else []
    elif not numbers:
        numbers = [side / 2 for side in screen] if mode == "CENTER" else [0, 0]
    anchor = ("center_x", "center_y") if mode == "CENTER" else ("left", "top")
    box = zip((*anchor, "width", "height"), numbers, strict=False)
    return {"IMGLOAD": name.strip('"'), **{f"IMGLOAD {role}": value for role, value in box}}


def _tabulate(trials: list[_Trial], progress: Progress) -> str:
    if not any(trial.fixations for trial in trials):
        raise SaliencyError("There are no fixations (EFIX lines). Convert it with its events.")
    known = (row for trial in trials for row in (trial.variables, *(i for _, i in trial.images)))
    names = list(dict.fromkeys(name for row in known for name in row))
    lines = [_cells([f"EFIX {role}" for role in ("eye", "duration", "x", "y", "trial")] + names)]
    for number, trial in enumerate(tracked(trials, progress, "Reading trials")):
        for image, fixations in groupby(trial.fixations, trial.image_under):
            context = trial.variables | image
            rest = _cells([number, *(context.get(name, "") for name in names)])
            lines += [f"{cells}\t{rest}" for _, cells in fixations]
    return "".join(lines)


def _cells(values: list) -> str:
    return "\t".join(re.sub('["\t]', " ", str(value)) for value in values) + "\n"
