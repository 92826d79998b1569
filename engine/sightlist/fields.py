"""Types of settings that cameras and receivers share."""

from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from sightlist import names

one_or_more = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
lowered = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)

Names = Annotated[
    list[Annotated[str, AfterValidator(names.clean)]], one_or_more, Field(max_length=10_000)
]
