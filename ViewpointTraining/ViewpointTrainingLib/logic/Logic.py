"""Everything the module can do, for the panel and for scripts alike."""

import time
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from ViewpointEstimationLib.logic.Classifiers import offerModel
from ViewpointEstimationLib.logic.Outputs import Outputs, usersVolumes
from ViewpointEstimationLib.logic.Parameters import Node, Parameters
from ViewpointEstimationLib.logic.Work import Work
from ViewpointTrainingLib.logic.Cts import ctsIn, saveCt
from ViewpointTrainingLib.logic.Run import SUFFIX, Run
from xraypose.errors import InputError
from xraypose.io.files import FileError, blaming, make_folder
from xraypose.threads import Progress, ignore_progress
from xraypose_training.settings import Settings

_POLL_SECONDS = 0.1


class Logic(Work):
    """One run at a time. `python` is the path of a Python that has torch; by default, Slicer's own."""

    def __init__(self) -> None:
        super().__init__()
        self.run: Run | None = None
        self._replaced: Run | None = None

    @property
    def isTraining(self) -> bool:
        return self.run is not None and self.run.isRunning

    def ctsInScene(self) -> list[Node]:
        volumes = usersVolumes(Outputs(Parameters()))
        return [node for node in volumes if min(node.GetImageData().GetDimensions()) > 1]

    def ctsIn(self, folder: str | Path, progress: Progress = ignore_progress) -> list[Path]:
        with self._running(progress) as report:
            return ctsIn(_inFull(folder), report)

    def start(
        self,
        cts: Sequence[Node | str | Path],
        folder: str | Path,
        *,
        minutes: float | None = None,
        python: str = "",
        options: Sequence[str] = (),
        replace: bool = False,
        progress: Progress = ignore_progress,
    ) -> None:
        """Begin training on volume nodes, files and DICOM folders, and return. The model gets a new name in
        `folder`. With no `minutes`, it goes on until it stops improving. `options` are xraypose-train's.
        With `replace`, the unfinished run is deleted once the new one is learning.
        """
        self._checkIdle()
        replaced = self._unfinished() if replace else None
        if not cts:
            raise InputError("add a CT first")
        Settings(minutes=minutes)  # refuses an impossible budget
        budget = [] if minutes is None else ["--minutes", str(minutes)]
        copied = {f"ct{number}.mha": ct for number, ct in enumerate(cts) if not isinstance(ct, str | Path)}
        files = [_inFull(ct) for ct in cts if isinstance(ct, str | Path)]
        with self._running(progress, *copied.values()) as report:
            run = Run(_newRunFolder(_inFull(folder)))
            run.sceneNames = {name: node.GetName() for name, node in copied.items()}
            try:
                # First, so that the copies are found and can be deleted even if Slicer crashes meanwhile.
                run.describe([*copied, *files], [*budget, *options])
                for number, (name, node) in enumerate(copied.items()):
                    report(number / len(copied), "Copying the CTs")
                    saveCt(node, run.folder / name, report)
                run.launch(python)
            except BaseException:
                run.discard()
                raise
        self.run, self._replaced = run, replaced

    def findUnfinished(self, folder: str | Path) -> None:
        """Take up the newest run that was left in a folder, if there is one."""
        self._checkIdle()
        self._replaced = None
        left = (Run(each) for each in sorted(_inFull(folder).glob(f"*{SUFFIX}"), reverse=True))
        self.run = next((run for run in left if run.canResume), None)
        if self.run:
            self.run.collect()
            self._offerModel()

    def resume(self, python: str = "") -> None:
        """Go on from the last checkpoint, with what is left of the budget."""
        self._unfinished().launch(python)

    def discard(self) -> None:
        """Delete the unfinished run, and take up the one before it, if there is one."""
        run, self.run = self._unfinished(), None
        _delete(run)
        self.findUnfinished(run.folder.parent)

    def poll(self) -> None:
        """Bring `run` up to date. A finished model is offered to Viewpoint Estimation."""
        if self.run and self.run.isRunning:
            self.run.poll()
            self._offerModel()
            if self._replaced and self.run.events("start"):
                replaced, self._replaced = self._replaced, None
                if replaced.canResume:
                    _delete(replaced)

    def wait(self, progress: Progress = ignore_progress) -> Path | None:
        """For scripts: poll until the worker ends. Returns the model, or None if `run` did not finish."""
        while self.run and self.run.isRunning:
            progress(self.run.latest.get("done") or 0.0, "Training")
            time.sleep(_POLL_SECONDS)
            self.poll()
        return self.run.model if self.run else None

    def cancel(self) -> None:
        """Ask the worker to save and stop. Asked twice, it is killed."""
        super().cancel()
        if self.run:
            self.run.cancel()

    def close(self) -> None:
        """Stop the worker, and wait for that. Its run can be resumed."""
        super().cancel()
        if self.run:
            self.run.close()

    def _checkIdle(self) -> None:
        if self.isTraining:
            raise InputError("wait for the training to end, or cancel it")

    def _unfinished(self) -> Run:
        self._checkIdle()
        if not (self.run and self.run.canResume):
            raise InputError("there is no unfinished run")
        return self.run

    def _offerModel(self) -> None:
        if self.run and self.run.model:
            offerModel(self.run.model)


def _delete(run: Run) -> None:
    run.discard()
    if run.folder.exists():
        raise FileError(run.folder, "this could not be deleted, and may hold copies of CTs")


def _inFull(path: str | Path) -> Path:
    """The worker runs in another folder."""
    return Path(path).expanduser().absolute()


def _newRunFolder(parent: Path) -> Path:
    """Named by the time and never by a CT, whose name may be a patient's. No model is ever replaced."""
    make_folder(parent)
    stem = time.strftime("model-%Y%m%d-%H%M")
    folders = (parent / f"{stem}{f'_{number}' * (number > 1)}{SUFFIX}" for number in count(1))
    folder = next(each for each in folders if not (each.exists() or each.with_suffix(".onnx").exists()))
    with blaming(folder):
        folder.mkdir()
    return folder
