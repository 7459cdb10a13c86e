"""Choosing a trained model, and what it makes of the X-ray."""

import qt

from ViewpointEstimationLib.logic import Packages
from ViewpointEstimationLib.logic.CameraNodes import lookAtNode
from ViewpointEstimationLib.logic.Layout import showLayout
from ViewpointEstimationLib.panel import Controls
from ViewpointEstimationLib.panel.Installer import ensure
from ViewpointEstimationLib.panel.Section import Section, showChoice
from ViewpointEstimationLib.panel.Status import verdictOf

_EXPLANATION = (
    "With no CT, a model alone gives the X-ray's direction, but no position. With a CT, the search tries the "
    "model's answers first. A model cannot tell a mirrored image from the opposite view."
)


class ModelSection(Section):
    TITLE = "Trained model"

    def build(self) -> None:
        self._choices: dict[str, str] = {}
        self.modelBox = Controls.comboBox(
            [], "Viewpoint Training adds its models.", self.valueSlot(self._choose)
        )
        self.loadButton = Controls.button("Load...", "A model file, .onnx.", self.slot(self._load))
        self.classifyButton = Controls.button(
            "Ask the model alone", "It takes a moment, and needs no CT.", self.slot(self.classify)
        )
        self.sphereBox = Controls.checkBox(
            "Show the probabilities in 3D",
            "On a sphere round the patient. It is red where the source most likely stood.",
            self.setter("showSphere"),
        )
        self.verdictLabel = Controls.label()
        self.table = Controls.Table(["Probability", "LAO", "Cranial", "Roll"], "The distinct viewpoints.")
        self.form.addRow(Controls.note(_EXPLANATION))
        self.form.addRow("Model", Controls.row(self.modelBox, self.loadButton))
        for widget in (self.classifyButton, self.sphereBox, self.verdictLabel, self.table.widget):
            self.form.addRow(widget)

    def refresh(self) -> None:
        parameters, choices = self.logic.parameters, self.logic.classifiers.choices
        if choices != self._choices:
            self._choices, wasBlocked = choices, self.modelBox.blockSignals(True)
            self.modelBox.clear()
            for text in choices.values():
                self.modelBox.addItem(text)
            self.modelBox.blockSignals(wasBlocked)
        showChoice(self.modelBox, choices, parameters.model)
        Controls.setQuietly(self.sphereBox, "checked", parameters.showSphere)
        self.classifyButton.enabled = bool(parameters.model) and parameters.radiograph is not None
        answer = self.logic.classifiers.answer
        # With no pose to speak of, the status line has this verdict.
        self.verdictLabel.text = verdictOf(answer) if answer and self.logic.display.showsResult else ""
        self.verdictLabel.visible = bool(self.verdictLabel.text)
        self.table.show(
            [
                [
                    f"{mode['probability']:.0%}",
                    *(str(round(angle)) for angle in mode["c_arm_angles"].values()),
                ]
                for mode in ([answer, *answer["alternatives"]] if answer else [])
            ]
        )

    def prepare(self) -> None:
        ensure(self.runner, Packages.CLASSIFYING, "A trained model")

    def classify(self) -> None:
        self.prepare()
        showLayout()
        found = self.logic.classify()
        lookAtNode(self.logic.outputs["sphere"], found.rotation[2])
        self.box.collapsed = False

    def _choose(self, index: int) -> None:
        self.logic.parameters.model = list(self._choices)[index]

    def _load(self) -> None:
        if path := qt.QFileDialog.getOpenFileName(
            self.box, "Load a model", "", "Models (*.onnx);;All files (*)"
        ):
            self.logic.loadModel(path)
