"""The subcommands. A new question needs one entry here."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from curvetest.cli import values
from curvetest.cli.options import (
    ALPHA,
    CURVE,
    DESIGN,
    EXPOSURE,
    GROUP,
    LOSSES,
    NOISE,
    PERIOD,
    REFERENCE,
    RNG,
    SUBJECT,
    TOLERANCE,
    UNITS,
    WITHIN,
    XY,
    Option,
    column,
)


@dataclass(frozen=True)
class Question:
    """`name` is the library's function. `methods` maps each --method to its function in `curvetest.published`."""

    name: str
    help: str
    example: str
    options: tuple[Option, ...]
    methods: Mapping[str, str] = field(default_factory=dict)
    method_options: tuple[Option, ...] = ()
    readings: tuple[Option, ...] = ()  # what to read off the result, which is then of one series only

    @property
    def test_options(self) -> tuple[Option, ...]:
        return (*self.options, *self.method_options)

    @property
    def command(self) -> str:
        return self.name.replace("_", "-")


_PAPER = "benavoli-mangili"
_EPSILON = Option("epsilon", "Leave out directions with less than this share of the variance (0.01).", "SHARE", float)
_SALOMOND = (
    Option(
        "direction",
        "For salomond: the null hypothesis. The default is increasing.",
        choices=("increasing", "decreasing"),
    ),
    Option("sigma", "For salomond: the standard deviation of the noise, if known.", "SD", float),
    Option("m0", "For salomond: the constant of the threshold.", "NUMBER", float),
    Option("k_prior", "For salomond: the prior on the number of steps.", choices=("geometric", "poisson")),
    Option("k_parameter", "For salomond: that prior's ratio (0.7) or mean (5).", "NUMBER", float),
)
_OUTCOME = (
    column("time", "axis", "The time of the event, or of censoring."),
    column("event", "either", "1, true or yes for an event; 0, false or no for censoring."),
)
_FOLLOW_UP = (
    column("entry", "axis", "The time from which the row is at risk."),
    column("strata", "labels", "Groups with a baseline hazard of their own.", repeated=True),
    column("subject", "labels", "The unit with recurrent or paired events, for robust variances.", repeated=True),
    Option("event_value", "The value of --event that marks an event.", "VALUE"),
    Option("time_unit", "The name of the time's unit, for estimates, sentences and axes.", "NAME"),
)

QUESTIONS = (
    Question(
        "equality",
        "Do the groups follow the same curve?",
        "chicks.xlsx --x Time --y weight --group Diet --subject Chick --report diets.html",
        (
            *CURVE,
            GROUP,
            REFERENCE,
            replace(PERIOD, help="Compare rhythms of this length, such as 24 or 1y. Any further one is allowed for."),
            Option("up_to", "Allow a constant gap, or a factor on x.", choices=("shift", "potency")),
            Option("baseline", "The groups were equal up to this x, as at randomisation.", "X", values.number_or_text),
            Option("margin", "Call the curves equivalent if no gap can exceed this.", "SIZE", float),
        ),
        {_PAPER: "equality"},
        (_EPSILON, Option("shared_noise", f"For {_PAPER}: one noise variance for all groups.", parse=bool)),
    ),
    Question(
        "monotonicity",
        "Does the curve only rise, or only fall?",
        "assay.csv --x dose --y died --family binomial --trials dosed",
        (*CURVE, PERIOD, TOLERANCE, LOSSES),
        {_PAPER: "monotonicity", "salomond": "salomond"},
        _SALOMOND,
    ),
    Question(
        "convexity",
        "Does the curve bend one way only?",
        "growth.csv --x age --y height --subject child --within 2:10",
        (*CURVE, TOLERANCE, LOSSES),
    ),
    Question(
        "trend",
        "Does the level drift, apart from any season?",
        "co2.csv --x date --y co2 --plot co2.png",
        (
            *CURVE,
            PERIOD,
            Option("alternative", "The direction to look for.", choices=("two-sided", "increasing", "decreasing")),
            LOSSES,
        ),
        {_PAPER: "trend"},
    ),
    Question(
        "periodicity",
        "Does the curve repeat, and with what period?",
        "star.csv --x mjd --y mag --error mag_err --period 0.2:1.2",
        (*CURVE, PERIOD),
        {_PAPER: "periodicity"},
        (LOSSES,),
    ),
    Question(
        "change",
        "Did the series step or bend, when, and by how much?",
        "admissions.csv --x month --y cases --family poisson --at 2005-01-01 --plot ban.png",
        (
            *CURVE,
            column("group", "labels", "The treated and the control series.", repeated=True),
            Option("reference", "A group that is a control. May be repeated.", "LABEL", repeated=True),
            Option(
                "at", "The date of an intervention. May be repeated. By default dates are sought.", "X", repeated=True
            ),
            PERIOD,
        ),
    ),
    Question(
        "proportionality",
        "Do the groups' rates keep a constant ratio?",
        "cases.csv --x week --y cases --group region --exposure population",
        (
            *XY,
            GROUP,
            column("covariate", "numbers", "A number, in place of --group."),
            EXPOSURE,
            SUBJECT,
            *DESIGN,
            REFERENCE,
            WITHIN,
            *NOISE,
            *UNITS,
            ALPHA,
            RNG,
        ),
        {_PAPER: "proportionality"},
        (_EPSILON,),
    ),
    Question(
        "proportional_hazards",
        "Does each covariate's hazard ratio stay constant over time?",
        "trial.csv --time days --event died --covariate arm --covariate age --json",
        (
            *_OUTCOME,
            column("covariates", "either", "A covariate. Numbers are continuous.", repeated=True),
            column("categorical", "labels", "A covariate whose numbers are labels.", repeated=True),
            *_FOLLOW_UP,
            REFERENCE,
            WITHIN,
            ALPHA,
        ),
    ),
    Question(
        "equal_hazards",
        "Do the groups have the same survival curve?",
        "trial.csv --time days --event died --group arm --horizon 365 --plot survival.png",
        (
            *_OUTCOME,
            GROUP,
            Option("horizon", "The time up to which restricted means are taken.", "TIME", values.number_or_text),
            column("adjust", "either", "A column for the test to allow for.", repeated=True),
            column("categorical", "labels", "A column to allow for, whose numbers are labels.", repeated=True),
            *_FOLLOW_UP,
            ALPHA,
        ),
    ),
)
