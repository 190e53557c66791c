"""Sizes past which input is refused. `docs/limits.md` lists them for users."""

MIN_ROWS_PER_ARM = 10
MAX_ARMS = 20
MAX_OUTCOMES = 100
MAX_COLUMNS = 5_000
MAX_LEVELS = 100_000
MAX_COUNTED_ROWS = 20_000_000
MAX_FEATURES = 20_000
MAX_CAUSES = 6
MAX_PERIODS = 500
MAX_PANEL_CELLS = 50_000_000
MAX_WORKBOOK_BYTES = 2_000_000_000
# Past the first size, a compressed table may hold only so much for each of its own bytes.
MAX_UNCHECKED_SIZE = 100_000_000
MAX_PACKING = 100

# Levels beyond these have no indicator of their own.
MIN_LEVEL_ROWS = 5
MAX_KEPT_LEVELS = 100
# Among more levels than the first, one with fewer rows than the second could be a person.
MANY_LEVELS = 15
MIN_NAMED_ROWS = 20

MAX_SPEC_BYTES = 1_000_000
MAX_SPEC_DEPTH = 24
MAX_SPEC_ITEMS = 64
MAX_WIDTH = 8_192
MAX_LAYERS = 64
MAX_FOLDS = 100
MAX_PARAMETERS = 250_000_000

MAX_MODEL_BYTES = 2_000_000_000
MAX_MANIFEST_BYTES = 64_000_000
