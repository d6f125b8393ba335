"""What every section of `whenwhere.toml` shares: types of values, and refusing unknown keys."""

from collections.abc import Iterable
from typing import Annotated

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    model_validator,
)

from whenwhere.base.errors import suggest
from whenwhere.geography.timezones import check_zone

Zone = Annotated[str, AfterValidator(check_zone)]
Text = Annotated[str, Field(min_length=1)]
Count = Annotated[int, Field(ge=1, strict=True)]
Positive = Annotated[float, Field(gt=0, strict=True, allow_inf_nan=False)]


class Section(BaseModel):
    """A section is a table of the settings file, in which an unknown key is an error."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: object) -> object:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given if isinstance(given, dict) else ():
            if key not in known:
                raise ValueError(f"unknown key {key!r}. {suggest(key, known)}")
        return given

    def _refuse_given(self, keys: Iterable[str], why: str) -> None:
        """Raises, with `why`, if the settings file gives any of these keys."""
        if given := self.model_fields_set.intersection(keys):
            raise ValueError(f"{min(given)} {why}")
