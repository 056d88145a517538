"""Taking samples in turns, and printing their medians beside the targets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import TypeVar

T = TypeVar("T")


def in_turns(rounds: int, *sides: Callable[[], T]) -> list[list[T]]:
    """Each side's samples. The order is reversed every other round, so that drift cancels."""
    samples: list[list[T]] = [[] for _ in sides]
    turns = list(zip(sides, samples, strict=True))
    for _ in range(rounds):
        for side, taken in turns:
            taken.append(side())
        turns.reverse()
    return samples


@dataclass(frozen=True)
class Figure:
    name: str
    unit: str
    samples: Sequence[float]
    baseline_name: str
    baseline: Sequence[float]
    at_most: float | None = None
    at_least: float | None = None
    ratio_at_most: float | None = None

    @property
    def ratios(self) -> list[float]:
        """Each sample against the baseline of its own round."""
        return [ours / theirs for ours, theirs in zip(self.samples, self.baseline, strict=True)]

    @property
    def targets(self) -> dict[str, bool]:
        """Whether each is met."""
        value, found = median(self.samples), {}
        if self.at_most is not None:
            found[f"at most {self.at_most:g} {self.unit}"] = value <= self.at_most
        if self.at_least is not None:
            found[f"at least {self.at_least:g} {self.unit}"] = value >= self.at_least
        if self.ratio_at_most is not None:
            met = median(self.ratios) <= self.ratio_at_most
            found[f"ratio at most {self.ratio_at_most:g}"] = met
        return found

    def __str__(self) -> str:
        rows = {
            "dcos-tf": _spread(self.samples, self.unit),
            self.baseline_name: _spread(self.baseline, self.unit),
            "ratio": _spread(self.ratios, ""),
            **{target: "met" if met else "MISSED" for target, met in self.targets.items()},
        }
        lines = [f"  {label:24} {text}" for label, text in rows.items()]
        return "\n".join([f"{self.name} (n = {len(self.samples)})", *lines])


def _spread(samples: Sequence[float], unit: str) -> str:
    middle = f"{median(samples):.4g} {unit}"
    return f"{middle:12} from {min(samples):.4g} to {max(samples):.4g}"
