"""What a race must show."""

from dataclasses import dataclass
from typing import Optional, Protocol

from bench.measure import Timing

Timings = dict[str, Timing]


@dataclass(frozen=True)
class Verdict:
    target: str
    measured: str
    met: bool


class Target(Protocol):
    def judge(self, timings: Timings) -> Optional[Verdict]:
        """None if a contender that it needs did not run."""


@dataclass(frozen=True)
class Faster:
    rival: str
    times: float = 1
    who: str = "filterdecode"

    def judge(self, timings: Timings) -> Optional[Verdict]:
        if not {self.who, self.rival} <= timings.keys():
            return None
        rival = timings[self.rival].seconds
        ratio = rival / timings[self.who].seconds
        measured = f"{ratio:.2f}x"
        if ratio < self.times and "ceiling" in timings and self.who == "filterdecode":
            measured += f" (the ceiling: {rival / timings['ceiling'].seconds:.2f}x)"
        return Verdict(f"{self.who} at least {self.times:g}x as fast as {self.rival}",
                       measured, ratio >= self.times)


@dataclass(frozen=True)
class Within:
    reference: str
    times: float
    who: str = "filterdecode"

    def judge(self, timings: Timings) -> Optional[Verdict]:
        if not {self.who, self.reference} <= timings.keys():
            return None
        ratio = timings[self.who].seconds / timings[self.reference].seconds
        return Verdict(f"{self.who} takes at most {self.times:g}x the time of {self.reference}",
                       f"{ratio:.2f}x", ratio <= self.times)


@dataclass(frozen=True)
class SameMemory:
    reference: str
    who: str = "filterdecode"
    noise_mb: float = 1  # the kernel counts resident pages only roughly

    def judge(self, timings: Timings) -> Optional[Verdict]:
        if not {self.who, self.reference} <= timings.keys():
            return None
        growth = timings[self.who].peak_mb - timings[self.reference].peak_mb
        return Verdict(f"{self.who} peaks within {self.noise_mb:g} MB of {self.reference}",
                       f"{growth:+.2f} MB", growth <= self.noise_mb)


@dataclass(frozen=True)
class NoSpill:
    who: str = "filterdecode"

    def judge(self, timings: Timings) -> Optional[Verdict]:
        if self.who not in timings:
            return None
        spilled = timings[self.who].spilled_mb
        return Verdict(f"{self.who} spills nothing", f"{spilled:.0f} MB", spilled == 0)
