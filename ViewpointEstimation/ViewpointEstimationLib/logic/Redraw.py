"""Deciding whether a picture is out of date."""


class Redraw:
    """Remembers what a picture was last drawn from, so that events which change nothing cost nothing."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._inputs: tuple | None = None
        self._wasCoarse = False

    def isDue(self, inputs: tuple, coarse: bool = False) -> bool:
        """True once for new inputs, and once more when a coarse picture of them can give way to the full."""
        if inputs == self._inputs and (coarse or not self._wasCoarse):
            return False
        self._inputs, self._wasCoarse = inputs, coarse
        return True
