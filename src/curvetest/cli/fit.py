"""The subcommand that asks no question, and reads estimates off the curve."""

from curvetest.cli.options import CURVE, Option
from curvetest.cli.questions import Question

FIT = Question(
    "fit",
    "What is the curve, and where does it reach a level?",
    "assay.csv --x dose --y died --family binomial --trials dosed --crossing 0.5",
    CURVE,
    readings=(
        Option("at", "The curve at this x. May be repeated.", "X", repeated=True),
        Option("crossing", "Where it first reaches this level. May be repeated.", "LEVEL", float, repeated=True),
        Option(
            "effective_dose",
            "Where it has gone this share of the way from its first level to its last. May be repeated.",
            "PERCENT",
            float,
            repeated=True,
        ),
    ),
)
