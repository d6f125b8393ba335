"""Tables of predictions and their scores."""

from whenwhere.tables.schema import (
    INSTANT,
    INTEGER,
    LOCAL_DATE,
    LOCAL_TIME,
    REAL,
    TEXT,
    USER_ID,
    Column,
    Table,
)

_TARGET = Column("target", TEXT, "What is predicted: `location` or `app`.")
_TRIAL = (
    _TARGET,
    Column("model", TEXT, "`best`, `paper` for the AUM as published, or a baseline."),
    Column(
        "split",
        TEXT,
        "`five_fold` by time, `forward` for each user's last fifth, or `day_ahead` for the log's "
        "last dates, with only who and when given.",
    ),
)
_MEASURES = (
    Column("bc", REAL, "Bhattacharyya coefficient (equation 12); higher is better.", True),
    Column("residual", REAL, "Half the L1 distance (equation 13); lower is better.", True),
    Column("log_loss", REAL, "Cross-entropy in nats; lower is better.", True),
    Column("top1", REAL, "Share of a record's uses that the likeliest answer covers.", True),
    Column("top5", REAL, "The same for the five likeliest.", True),
)

PREDICTOR_WEIGHTS = Table(
    "predictor_weights",
    "One row per target and feature of the default predictor. Empty for the method `paper`.",
    key=("target", "feature"),
    windowed=True,
    personal=False,
    columns=(
        _TARGET,
        Column("feature", TEXT, "A kind of evidence. A prefix names a special kind of question."),
        Column("weight", REAL, "In the linear term. A hidden layer adds to it."),
    ),
)

PREDICTIONS = Table(
    "predictions",
    "Each user's three likeliest locations and apps in each hour of the day after the log's last "
    "date.",
    key=("user_id", "time", "target", "rank"),
    windowed=True,
    sharded=True,
    columns=(
        USER_ID,
        Column("time", INSTANT, "The start of the hour."),
        LOCAL_TIME,
        LOCAL_DATE,
        _TARGET,
        Column("rank", INTEGER, "1 is the likeliest."),
        Column("location_id", TEXT, "The location, where that is the target.", nullable=True),
        Column("app_id", TEXT, "The app, where that is the target.", nullable=True),
        Column("probability", REAL, "Given that the phone is used in that hour."),
    ),
)

PREDICTION_HISTORY = Table(
    "prediction_history",
    "One row per date and target: how the predictions made before that date fared on its records.",
    key=("local_date", "target"),
    personal=False,
    columns=(
        LOCAL_DATE,
        _TARGET,
        Column("top1", REAL, "Share of a record's uses that the likeliest answer covered."),
        Column("top5", REAL, "The same for the five likeliest."),
        Column(
            "log_loss", REAL, "In nats. Answers after the 20 likeliest count as equally likely."
        ),
        Column("records", INTEGER, "The date's records of users who had predictions."),
    ),
)

PREDICTION_SCORES = Table(
    "prediction_scores",
    "One row per target, model and split: means over held-out records.",
    key=("target", "model", "split"),
    windowed=True,
    personal=False,
    columns=(
        *_TRIAL,
        *_MEASURES,
        *(
            Column(f"{measure.name}_{end}", REAL, f"The {end} end of its 95% interval.", True)
            for measure in _MEASURES
            for end in ("low", "high")
        ),
        Column("records", INTEGER, "Held-out records that were scored."),
        Column("reason", TEXT, "Why the scores are null.", nullable=True),
    ),
)

PREDICTION_BREAKDOWN = Table(
    "prediction_breakdown",
    "One row per target, model, split and quarter of the scored users by some trait.",
    key=("target", "model", "split", "trait", "quarter"),
    windowed=True,
    columns=(
        *_TRIAL,
        Column("trait", TEXT, "`records`, `entropy` of the target, `missing_ratio` or `apps`."),
        Column("quarter", INTEGER, "1 to 4, from the lowest. Users who tie stay together."),
        Column("lowest", REAL, "The trait's lowest value among them."),
        Column("highest", REAL, "Its highest."),
        Column("users", INTEGER, "How many they are."),
        *_MEASURES,
    ),
)

PREDICTION_CALIBRATION = Table(
    "prediction_calibration",
    "One row per target, model, split and tenth of the first guess's probability.",
    key=("target", "model", "split", "tenth"),
    windowed=True,
    personal=False,
    columns=(
        *_TRIAL,
        Column("tenth", INTEGER, "0 for probabilities under 0.1, up to 9."),
        Column("records", INTEGER, "Held-out records with such a first guess."),
        Column("probability", REAL, "Its mean probability."),
        Column("top1", REAL, "The share of their uses that it covers."),
    ),
)
