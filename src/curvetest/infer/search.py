"""The frequencies at which a cycle may lie, and their prior."""

from dataclasses import dataclass

import numpy as np

from curvetest.arrays import Bools, Floats
from curvetest.model.terms import Harmonics, Spectrum

FEW_CYCLES = 2.9  # fewer are easily mimicked by slow noise
PEAK_WIDTH = 0.25  # cycles: the most that a peak's error, or a step up it, can be
UNUSUALLY_FAST = 0.1  # the factor on the prior of a cycle that is shorter than two typical steps
DRIFTING = 0.05  # the share of the error rate for cycles that drift too much to show as steady ones
CALENDAR_SHARE = 0.5  # of the prior, with dates, for the day, the week and the year together


@dataclass(frozen=True)
class Search:
    """Frequencies from `low` to `high`, in cycles per span, with so many `harmonics`, none above `nyquist`.

    Those above `usual` show only because the times are uneven. `calendar` holds those that are likely beforehand, and
    `day` is that of a day. One that is found must be above `fewest`. Even times lie on a lattice of so many `steps`.
    """

    low: float
    high: float
    harmonics: int
    nyquist: float
    usual: float = np.inf
    calendar: tuple[float, ...] = ()
    day: float = 0.0
    fewest: float = 0.0
    steps: int = 0

    @property
    def given(self) -> bool:
        return self.low == self.high

    def term(self, frequency: Floats, presence: Floats | None = None) -> Harmonics:
        prior, fastest = Spectrum(np.zeros(1) if presence is None else presence), self.nyquist * (1 + 1e-9)
        return Harmonics("cycle", 2 * self.harmonics, prior, frequency=frequency, fastest=fastest, day=self.day)

    def exact(self, frequency: Floats) -> Bools:
        """Whether it was given, or is the calendar's."""
        return np.asarray((frequency[:, None] == self.calendar).any(axis=1) | self.given)

    def unrepeated(self, frequency: Floats) -> Bools:
        """Whether it is a slow swing, and no cycle."""
        return np.asarray((frequency <= self.fewest) & ~self.exact(frequency))

    @property
    def exact_prior(self) -> float:
        return CALENDAR_SHARE / len(self.calendar) if self.calendar else 1.0

    def density(self, frequency: Floats) -> Floats:
        """Of the rest of the prior: even in the logarithm, and less below `FEW_CYCLES`."""
        share, few = (
            (1 - CALENDAR_SHARE * bool(self.calendar)) / self._below(self.high),
            np.minimum(frequency, FEW_CYCLES),
        )
        own = few * few * few / frequency * (share / FEW_CYCLES**3)
        return np.asarray(
            own if self.high <= self.usual else np.where(frequency > self.usual, UNUSUALLY_FAST * own, own)
        )

    def place(self, frequency: Floats) -> Floats:
        """The share of that rest which lies below this frequency."""
        return self._below(frequency) / self._below(self.high)

    def _below(self, frequency: Floats | float) -> Floats:
        def integral(end: Floats | float) -> Floats:
            return np.asarray(np.minimum(end / FEW_CYCLES, 1) ** 3 / 3 + np.log(np.maximum(end / FEW_CYCLES, 1)))

        fast = integral(frequency) - integral(np.minimum(frequency, self.usual))
        return np.asarray(integral(frequency) - integral(self.low) - (1 - UNUSUALLY_FAST) * fast + 1e-300)
