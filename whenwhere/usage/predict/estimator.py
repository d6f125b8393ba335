"""The default predictor for a notebook: frames in, frames out."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from whenwhere.base.database import scan
from whenwhere.base.errors import UserError
from whenwhere.inputs.formats.table import SOLE_USER
from whenwhere.inputs.frames import Frame, to_polars, usage_rows, with_user
from whenwhere.inputs.shapes import QUESTIONS
from whenwhere.settings import MINUTES_PER_DAY
from whenwhere.usage.predict.answers import answer, as_rows
from whenwhere.usage.predict.default_model import BestModel
from whenwhere.usage.predict.evaluation import measures
from whenwhere.usage.predict.forecast import in_pieces
from whenwhere.usage.predict.history import History, held_out
from whenwhere.usage.records import (
    SIDES,
    WITHOUT,
    Side,
    read_vocabulary,
    records_of_frame,
    targets_of,
)

_FORMAT_VERSION = 1


@dataclass(frozen=True, repr=False)
class UsagePredictor:
    """A log has `user_id`, `time`, `location_id` and, optionally, `app_id` and `count`.

    Times are datetimes. Those without a zone are on the clock of `timezone`.
    """

    model: BestModel
    history: History
    timezone: str

    @classmethod
    def fit(cls, log: Frame, timezone: str, bin_minutes: int = 30, seed: int = 0) -> Self:
        """Learns from a log whose rows may be in any order. An empty log is refused."""
        if bin_minutes < 1 or MINUTES_PER_DAY % bin_minutes:
            raise UserError(f"bin_minutes must divide a day, and {bin_minutes} does not.")
        records = records_of_frame(log, bin_minutes, timezone)
        if records.is_empty():
            raise UserError("The log has no rows to fit.")
        history = History.of_records(records, read_vocabulary(records), bin_minutes)
        return cls(BestModel.fit(history, seed), history, timezone)

    def predict_proba(self, questions: Frame, target: Side, top: int | None = None) -> pl.DataFrame:
        """As `whenwhere predict`, but `query_id` defaults to the row and `top` to all."""
        self._check_target(target)
        if top is not None and top < 1:
            raise UserError(f"top must be at least 1, not {top}. Leave it out to list all.")
        rows = self._asked(questions, *QUESTIONS.columns, "count")
        count = top or len(self.history.vocabulary[target])
        return answer(self.model.forecaster(self.history), self.history, rows, target, count)

    def score(self, log: Frame, target: Side) -> dict[str, float]:
        """Means over a later log's records, of those items that the model knows."""
        self._check_target(target)
        known = pl.col(f"{target}_id").is_in(self.history.vocabulary[target].implode())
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
        """Draws a location and then any app for each `user_id` and `time`.

        The result is personal data, and must not be handed out.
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
        """Into a new folder, as Parquet, JSON and plain arrays. It holds the log's records."""
        folder.mkdir(mode=0o700)
        self.history.records.write_parquet(folder / "records.parquet")
        self.model.save(folder / "weights.npz")
        state = {
            "format_version": _FORMAT_VERSION,
            "timezone": self.timezone,
            "bin_minutes": self.history.bin_minutes,
        }
        (folder / "model.json").write_text(json.dumps(state))

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Reads a folder that `save` wrote, in this version or an earlier one."""
        state = json.loads((folder / "model.json").read_text())
        if state["format_version"] > _FORMAT_VERSION:
            raise UserError(f"{folder} was saved by a newer whenwhere. Upgrade to load it.")
        records = scan([folder / "records.parquet"]).collect()
        history = History.of_records(records, read_vocabulary(records), state["bin_minutes"])
        return cls(BestModel.load(folder / "weights.npz"), history, state["timezone"])

    def _asked(self, frame: Frame, *optional: str) -> pl.DataFrame:
        """Only a model of one unnamed person can do without `user_id`."""
        is_unnamed = self.history.user_ids.to_list() == [SOLE_USER]
        required = ["time"] if is_unnamed else ["user_id", "time"]
        rows = usage_rows(frame, self.timezone, required, optional)
        return rows if "query_id" in rows else rows.with_row_index("query_id")

    def _check_target(self, target: str) -> None:
        if target not in SIDES:
            raise UserError(f"target must be 'location' or 'app', not {target!r}.")
        if target not in targets_of(self.history.vocabulary):
            raise UserError(WITHOUT[target])
