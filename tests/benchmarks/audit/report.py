"""The audit's counts and faults, and how they are printed."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from tests.benchmarks.audit.truth import squeeze


@dataclass
class Report:
    """How much each check looked at, and the faults that it found, by their cause."""

    checked: Counter[str] = field(default_factory=Counter)
    faults: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    allowed_shares: dict[str, float] = field(default_factory=dict)  # any other check allows none
    notes: list[str] = field(default_factory=list)

    def add_fault(self, check: str, cause: str, where: object, text: str = "") -> None:
        """Record a fault, with its place and the start of its text as an example."""
        causes = self.faults.setdefault(check, defaultdict(list))
        causes[cause].append(f"{where}  {squeeze(text[:400])[:110]}".rstrip())

    def count_faults(self, check: str) -> int:
        """Return the number of faults that a check found."""
        return sum(map(len, self.faults.get(check, {}).values()))

    def list_missed(self) -> list[str]:
        """Return the checks that missed their targets."""
        return [
            check
            for check in self.faults
            if self.count_faults(check) >= self.allowed_shares.get(check, 0) * self.checked[check]
        ]

    def render(self, examples: int) -> str:
        """Return the report as text, with up to this many examples of each cause."""
        missed = self.list_missed()
        lines = [f"{'':52}{'checked':>8}{'faults':>8}"]
        for check in sorted({*self.checked, *self.faults}):
            counts = f"{self.checked[check]:8}{self.count_faults(check):8}"
            verdict = "MISSED" if check in missed else "ok" if self.checked[check] else "none seen"
            lines.append(f"{check:52}{counts}  {verdict}")
            for cause, found in sorted(self.faults.get(check, {}).items()):
                lines.append(f"    {cause:56}{len(found):8}")
                lines += [f"        {example}" for example in found[:examples]]
        verdict = f"Targets missed: {len(missed)}." if missed else "Every target is met."
        return "\n".join([*lines, "", *self.notes, "", verdict])
