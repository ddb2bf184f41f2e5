"""Every stated limit. The page docs/limits.md gives the same numbers, and a test holds the two together."""

from irm_symbolic.errors import Place, ScenarioError

SCENARIO_BYTES = 2_000_000
NETWORK_BYTES = 20_000_000
YAML_NESTING = 30
YAML_NODES = 1_000_000
EXPRESSION_NESTING = 200
EXPONENT = 1_000
DIGITS = 10_000
VALUES = 10_000
MECHANISM_ENTRIES = 1_000_000
EQUATION_STEPS = 5_000_000

OBSERVED = 22
TABLE_ENTRIES = 5_000_000
FACTOR_ENTRIES = 20_000_000
CONDITIONAL_ENTRIES = 200_000
POINTS_FOR_ALL_MAPS = 32
INVARIANT_CELLS = 10_000_000
MATRICES = 200_000
MAP_ENTRIES = 50_000_000

VARIED_PARAMETERS = 12
DEGREE = 64
BOX_COEFFICIENTS = 20_000
BOX_ENTRIES = 30_000_000

GAUSSIAN_VARIABLES = 500
GAUSSIAN_OBSERVED = 60
GAUSSIAN_SCREENED = 20
GAUSSIAN_SUBSETS = 70_000

SYMBOLS = 8
SYMBOLIC_ENTRIES = 10_000
SYMBOLIC_POINTS = 9

CERTIFIED_ENTRIES = 20_000
VERIFIED_ENTRIES = 20_000
POLYNOMIAL_TERMS = 10_000
SHAPE_ENTRIES = 1_000
SHAPE_LABELS = 10
SEARCHED_SIZE = 64
SEARCHED_VARIABLES = 8
SEARCHED_DOMAINS = 8
SEARCHED_DENOMINATOR = 12
SWEPT_POINTS = 1_000_000_000
PLOTTED_POINTS = 4_000_000

# Past these the question is still answered, and the output says what it leaves out.
LISTED_MAPS = 100
REJECTED_MAPS = 20
LISTED_ROWS = 1_000
COUNTING_STEPS = 3_000_000
EXACT_TERMS = 5_000
EXACT_DIGITS = 100_000
ALGEBRAIC_DIGITS = 300
PIECES = 1_000
DETAIL_SECONDS = 20
VERIFIED_MAPS = 25_000
SIMPLE_POINTS = 50_000
SUGGESTED_DOMAINS = 12
DEFAULT_SECONDS = 300


def enforce(size: int, limit: int, place: Place, what: str, fix: str) -> None:
    """Refuse a size past its limit. `what` is the start of a sentence, with {} where the size goes."""
    if size > limit:
        shown = f"{size:,}" if size < 10**15 else f"about 2^{size.bit_length() - 1}"
        raise ScenarioError(place, f"{what.replace('{}', shown, 1)}; the limit is {limit:,}.", fix)
