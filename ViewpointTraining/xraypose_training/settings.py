"""Everything about a training run that a user can choose. It imports no torch, so Slicer can read it."""

from dataclasses import dataclass
from typing import Any

from xraypose.errors import InputError
from xraypose.io.model_file import METHODS

DESERNO_ROLLS = {"deserno": (0,), "deserno-rolls": (-20, -10, 0, 10, 20)}
SAMPLERS = ("hopf", "fibonacci", "random", "marsaglia", *DESERNO_ROLLS)
CHOICES = {
    "method": tuple(name.replace(" ", "-") for name in METHODS),
    "sampler": SAMPLERS,
    "labels": ("geometry", "soft", "hard"),
    "head": ("smooth", "dense"),
    "decoder": ("mean", "best"),
    "renderer": ("cone", "fourier", "additive"),
}
SMALL_NETWORKS = {
    "small": ((48, 0), (96, 1), (128, 1)),
    "medium": ((64, 0), (128, 1), (192, 1)),
    "deep": ((48, 1), (96, 2), (160, 2)),
}
"""The channels and the residual layers at each scale. Any other network's name is looked up in timm."""

_MOST_UNLABELLED_DEGREES = 30

LIMITS = {
    "minutes": (0.01, 100_000),
    "steps": (1, 10**9),
    "seed": (0, 2**31),
    "classes": (16, 100_000),
    "label_width": (0.1, 90),
    "input_size": (16, 512),
    "batch_size": (16, 4096),
    "learning_rate": (1e-6, 1),
    "reuse": (1, 4096),
    "variety": (0, 2),
    "standard_views": (0, 1),
    "realistic": (0, 1),
    "shift": (0, 0.5),
    "validation_share": (0, 0.5),
}


@dataclass(frozen=True)
class ViewRange:
    """Ranges (lowest, highest) of the C-arm's angles, in degrees. The default is every rotation."""

    primary: tuple[float, float] = (-180.0, 180.0)
    """It may run past 180, as (150, 210) does for views near AP."""
    secondary: tuple[float, float] = (-90.0, 90.0)
    roll: tuple[float, float] = (-180.0, 180.0)

    def __post_init__(self) -> None:
        for name, limit in (("primary", 360), ("secondary", 90), ("roll", 360)):
            low, high = getattr(self, name)
            if not (-limit <= low <= high <= limit and high - low <= 360):
                raise InputError(
                    f"{name} must run upwards, within {limit} degrees of 0 and over at most 360, "
                    f"not from {low:g} to {high:g}"
                )

    @property
    def every_roll(self) -> bool:
        return self.roll[1] - self.roll[0] == 360

    @property
    def everything(self) -> bool:
        return self.every_roll and self.primary[1] - self.primary[0] == 360 and self.secondary == (-90, 90)


@dataclass(frozen=True)
class Settings:
    """With neither `minutes` nor `steps`, training stops when the validation loss does."""

    minutes: float | None = None
    steps: int | None = None
    seed: int = 0

    method: str = "quaternion-classes"
    classes: int = 4608
    """The size of a grid of quaternions, or the number of images among which a neighbour is sought."""
    sampler: str = "hopf"
    labels: str = "geometry"
    label_width: float | None = None
    """Degrees. For quaternions, a standard deviation: by default 0.45 of the gap between classes. For angles,
    the thesis's sigma: by default 4."""
    head: str = "smooth"
    decoder: str = "mean"
    network: str = "small"
    input_size: int = 64
    batch_size: int = 256
    learning_rate: float | None = None
    """By default, what suits the network."""

    renderer: str = "cone"
    views: ViewRange = ViewRange()
    field: tuple[float, float] = (0.85, 1.7)
    """The image's side at the patient, as a multiple of the anatomy's size."""
    shift: float = 0.14
    """The most that the aim is off the anatomy's middle along each axis, as a share of its size."""
    reuse: int = 128
    """Images cut from each rendered view. A run with `minutes` renders what a fifth of its time allows."""
    realistic: float = 0.65
    """The share of views that pass through the simulator; the rest are plain DRRs."""
    variety: float | None = None
    """How strongly bodies are reshaped to stand for other people. By default 0 for one CT, else 1."""
    standard_views: float = 0.0
    """The share of views that are taken as a clinic takes frontal and lateral films."""
    plain: bool = False
    """Images are only shifted and rolled, as in the thesis, and the model sees nothing to turn down."""
    on_grid: bool = False
    """Training views are taken only at the rotations of the grid, as in the thesis."""
    jitter: bool = True
    """Photographs are flipped and turned a little."""

    validation_share: float = 0.2
    """The share of patients held out, when there are three or more and none was named for it."""

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "Settings":
        """The inverse of `dataclasses.asdict`."""
        views = ViewRange(**{name: tuple(pair) for name, pair in content["views"].items()})
        converted: dict[str, Any] = {"views": views, "field": tuple(content["field"])}
        return cls(**content | converted)

    @staticmethod
    def widest_views(method: str, sampler: str) -> ViewRange:
        """Every rotation that these can tell."""
        if method.startswith("azimuth"):
            return ViewRange(secondary=(0, 0), roll=(0, 0))
        rolls = DESERNO_ROLLS.get(sampler)
        return ViewRange(roll=(min(rolls), max(rolls))) if rolls else ViewRange()

    def __post_init__(self) -> None:
        for name, (low, high) in LIMITS.items():
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                raise InputError(f"{name} must be from {low:g} to {high:g}, not {value}")
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                raise InputError(f"there is no {name} called {value!r}; choose from {', '.join(choices)}")
        if not 0.1 <= self.field[0] <= self.field[1] <= 5:
            raise InputError(f"field must run upwards within 0.1 to 5, not {self.field}")
        for name, widest in vars(self.widest_views(self.method, self.sampler)).items():
            limited = widest != getattr(ViewRange, name)
            if limited and max(map(abs, getattr(self.views, name))) > _MOST_UNLABELLED_DEGREES:
                raise InputError(
                    f"this method or sampler cannot tell the {name} angle, so keep that within "
                    f"{_MOST_UNLABELLED_DEGREES} degrees of 0"
                )
        if self.method == "nearest-neighbour" and self.network not in SMALL_NETWORKS:
            raise InputError("nearest-neighbour has its own network, an autoencoder")
        if self.standard_views and (self.on_grid or not self.views.everything):
            raise InputError("standard views cannot be added to a limited range of views")
