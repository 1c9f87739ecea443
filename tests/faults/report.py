from dataclasses import dataclass, field


@dataclass
class Report:
    """What a run measured, and each promise that it found broken."""

    figures: dict = field(default_factory=dict)
    failures: list = field(default_factory=list)

    def expect(self, held, failure):
        if not held:
            self.failures.append(failure)
        return held
