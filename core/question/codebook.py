"""What a table's columns are called by people who have never seen the table."""

import attrs


@attrs.frozen(kw_only=True)
class Described:
    """One column's name in a sentence, its unit, and a name for each of its `values`."""

    label: str = ""
    unit: str = ""
    values: dict[str, str] = attrs.field(factory=dict, hash=False)

    def over(self, other: "Described") -> "Described":
        """With whatever it leaves unsaid taken from `other`."""
        return Described(
            label=self.label or other.label,
            unit=self.unit or other.unit,
            values=other.values | self.values,
        )


Codebook = dict[str, Described]
"""By column."""

BARE_WORDS = ("yes", "no", "true", "false")
"""Values that mean nothing without their column."""


ROWS = "rows"
"""Its entry in a codebook says what the rows are, such as "patients"."""
