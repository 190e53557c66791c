"""A treatment's own advice. A summary keeps it, so that the report needs no plugin."""

import attrs


@attrs.frozen(kw_only=True)
class Counsel:
    """The words for a decision that is not simply to choose one of the arms.

    more, less: what to do where the contrast pays, and where it loses, as in "Raise the price".
    scope: sentences on what the policies' values cover.
    best: a clause on the best single choice for all rows.
    choice: that choice as a decision, if the data single it out. `gain` then says what it brings in
        a few words, and `worth` in sentences. It gives way only to a policy that picks rows.
    """

    more: str
    less: str
    scope: str
    best: str
    choice: str = ""
    gain: str = ""
    worth: str = ""
