"""The default predictor for a notebook: frames in, frames out."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from whenwhere.api.calendars import as_calendar
from whenwhere.api.readings import SmallTable
from whenwhere.base.database import scan
from whenwhere.base.errors import UserError
from whenwhere.geography.calendars import CALENDAR_JSON
from whenwhere.inputs.formats.table import SOLE_USER
from whenwhere.inputs.frames import Frame, to_polars, usage_rows, with_user
from whenwhere.inputs.shapes import QUESTIONS
from whenwhere.settings import MINUTES_PER_DAY
from whenwhere.usage.predict.answers import answer, as_rows
from whenwhere.usage.predict.default_model import BestModel
from whenwhere.usage.predict.evaluation import measures
from whenwhere.usage.predict.forecast import in_pieces
from whenwhere.usage.predict.history import History, held_out
from whenwhere.usage.predict.training import fit_weights
from whenwhere.usage.predict.weights_file import load_weights, save_weights
from whenwhere.usage.records import (
    NO_LOCATION,
    SIDES,
    WITHOUT,
    Side,
    read_vocabulary,
    records_of_frame,
    targets_of,
)

_FORMAT_VERSION = 2


@dataclass(frozen=True, repr=False)
class UsagePredictor:
    """Predicts where a user is, or which app they use. Make one with `UsagePredictor.fit`.

    It weighs each user's own habits and the population's. Times are datetimes, and those with no
    zone are on the clock of `timezone`.

    Attributes
    ----------
    model : BestModel
        The weights that all users share.
    history : History
        The fitted log's records, from which each user's answers are made.
    timezone : str
        The zone that `fit` was given.
    """

    model: BestModel
    history: History
    timezone: str

    @classmethod
    def fit(
        cls,
        log: Frame,
        timezone: str,
        bin_minutes: int = 30,
        seed: int = 0,
        *,
        country: str | None = None,
        calendar: SmallTable | None = None,
    ) -> Self:
        """Fits the predictor to a log, whose rows may be in any order. An empty log is refused.

        Parameters
        ----------
        log : Polars or pandas frame
            What `read_usage` returns, or rows with `user_id`, `time`, `location_id` and `app_id`.
            A row is one use, or `count` of them. A log without apps may leave out `app_id`.
        timezone : str
            The IANA zone of times of day and dates, such as "Europe/Paris". Times with no zone
            are on its clock.
        bin_minutes : int, default=30
            The length of a time bin, in minutes. It must divide a day.
        seed : int, default=0
            The seed of the fit. The same log and seed give the same predictor.
        country : str, default=None
            An ISO code such as "IR", which gives the weekend and the public holidays. None means
            that Saturday and Sunday are off.
        calendar : frame or path, default=None
            Your own days: a `date`, with a `day_type` of "off" or "working".

        Returns
        -------
        UsagePredictor
        """
        if bin_minutes < 1 or MINUTES_PER_DAY % bin_minutes:
            raise UserError(f"bin_minutes must divide a day, and {bin_minutes} does not.")
        days = as_calendar(country, calendar)
        records = records_of_frame(log, bin_minutes, timezone)
        if records.is_empty():
            raise UserError("The log has no rows to fit.")
        history = History.of_records(records, read_vocabulary(records), bin_minutes, days)
        return cls(fit_weights(history, seed), history, timezone)

    def predict_proba(self, questions: Frame, target: Side, top: int | None = None) -> pl.DataFrame:
        """Ranks the locations or apps by their probability, for each user and time asked about.

        Parameters
        ----------
        questions : Polars or pandas frame
            Rows with `user_id` and `time`. They may add what is known: the `app_id` if the target
            is the location or the reverse, with its `count`, and the `previous_time`,
            `previous_location_id` and `previous_app_id`. Rows that share a `query_id` are one
            question. Without that column, each row is one, numbered from 0.
        target : {"location", "app"}
            What is predicted. The fitted log must have it.
        top : int, default=None
            How many of the likeliest to list for each question. None lists all.

        Returns
        -------
        polars.DataFrame
            One row per question and rank, with `query_id`, `rank` from 1, `location_id` or
            `app_id`, and `probability` from 0 to 1. `unknown` names the question's columns whose
            values the fitted log never had, and is otherwise null.
        """
        self._check_target(target)
        if top is not None and top < 1:
            raise UserError(f"top must be at least 1, not {top}. Leave it out to list all.")
        rows = self._asked(questions, *QUESTIONS.columns, "count")
        count = top or len(self.history.vocabulary[target])
        return answer(self.model.forecaster(self.history), self.history, rows, target, count)

    def score(self, log: Frame, target: Side) -> dict[str, float]:
        """Scores the predictions on a later log, each given the record before and the other side.

        Rows whose location or app, whichever is the target, the model never saw are left out.

        Parameters
        ----------
        log : Polars or pandas frame
            A log with the columns that `fit` takes.
        target : {"location", "app"}
            What is predicted. The fitted log must have it.

        Returns
        -------
        dict of str to float
            Means over the log's records. `top1` and `top5` are the shares of uses that the first
            guess and the first five get right. `bc` is the Bhattacharyya coefficient of the
            predicted and true shares, at best 1. `residual` is the true share that the prediction
            leaves uncovered, and `log_loss` is in nats. Those two are at best 0.
        """
        self._check_target(target)
        known = pl.col(f"{target}_id").is_in(self.history.vocabulary[target].implode())
        known &= pl.col(f"{target}_id") != NO_LOCATION
        rows = held_out(records_of_frame(log, self.history.bin_minutes, self.timezone), known)
        if rows.is_empty():
            raise UserError(f"The log has no {target} that the model knows.")
        questions = self.history.encode(rows, target)
        truth = self.history.counts(rows, target, len(questions.user))
        pieces = in_pieces(self.model.forecaster(self.history), self.history, questions, target)
        scores = pl.concat(
            pl.DataFrame(measures(forecast, truth[which])) for which, forecast in pieces
        )
        return scores.mean().row(0, named=True)

    def sample(self, moments: Frame, seed: int = 0) -> pl.DataFrame:
        """Draws a location, and then an app at it, for each user and time.

        The result is personal data, and must not be handed out.

        Parameters
        ----------
        moments : Polars or pandas frame
            Rows with `user_id` and `time`.
        seed : int, default=0
            The seed of the draws.

        Returns
        -------
        polars.DataFrame
            The rows' `user_id` and `time`, with whichever of `location_id` and `app_id` the
            fitted log has.
        """
        rng, asked = np.random.default_rng(seed), self._asked(moments)
        drawn = with_user(to_polars(moments, ["time"], ["user_id"]), moments)["user_id", "time"]
        for side in targets_of(self.history.vocabulary):
            rows = as_rows(
                asked.with_columns(drawn.drop("user_id", "time")), self.history.bin_minutes
            )
            questions = self.history.encode(rows, side)
            pieces = in_pieces(self.model.forecaster(self.history), self.history, questions, side)
            items = np.concatenate(
                [np.zeros(0, int), *(forecast.draw(rng) for _, forecast in pieces)]
            )
            drawn = drawn.with_columns(
                self.history.vocabulary[side].gather(items).alias(f"{side}_id")
            )
        return drawn

    def save(self, folder: Path) -> None:
        """Saves the predictor as Parquet, JSON and plain arrays, which hold the log's records.

        Parameters
        ----------
        folder : pathlib.Path
            A folder that does not exist yet. Only its owner will be able to open it.
        """
        folder.mkdir(mode=0o700)
        self.history.records.write_parquet(folder / "records.parquet")
        save_weights(folder / "weights.npz", self.model)
        state = {
            "format_version": _FORMAT_VERSION,
            "timezone": self.timezone,
            "bin_minutes": self.history.bin_minutes,
            "calendar": CALENDAR_JSON.dump_python(self.history.calendar, mode="json"),
        }
        (folder / "model.json").write_text(json.dumps(state))

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Loads a predictor that `save` wrote, in this version or an earlier one.

        Parameters
        ----------
        folder : pathlib.Path
            The folder that `save` was given.

        Returns
        -------
        UsagePredictor
        """
        state = json.loads((folder / "model.json").read_text())
        if state["format_version"] > _FORMAT_VERSION:
            raise UserError(f"{folder} was saved by a newer whenwhere. Upgrade to load it.")
        records = scan([folder / "records.parquet"]).collect()
        days = CALENDAR_JSON.validate_python(state.get("calendar", {}))
        history = History.of_records(records, read_vocabulary(records), state["bin_minutes"], days)
        return cls(load_weights(folder / "weights.npz"), history, state["timezone"])

    def _asked(self, frame: Frame, *optional: str) -> pl.DataFrame:
        """Returns a caller's questions with `query_id`. Only one unnamed person needs no id."""
        is_unnamed = self.history.user_ids.to_list() == [SOLE_USER]
        required = ["time"] if is_unnamed else ["user_id", "time"]
        rows = usage_rows(frame, self.timezone, required, optional)
        return rows if "query_id" in rows else rows.with_row_index("query_id")

    def _check_target(self, target: str) -> None:
        """Raises unless the target is a side that the fitted log has."""
        if target not in SIDES:
            raise UserError(f"target must be 'location' or 'app', not {target!r}.")
        if target not in targets_of(self.history.vocabulary):
            raise UserError(WITHOUT[target])
