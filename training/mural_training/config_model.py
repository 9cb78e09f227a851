"""The pydantic base class of recipes and network configurations."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict


class ConfigModel(BaseModel):
    """An immutable configuration that rejects unknown keys.

    A field's key in recipes, `.pt` files and ONNX metadata is its alias, or its name if it has no
    alias. Keys are public: to rename a field, give it its old name as an alias.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", validate_by_name=True)

    @classmethod
    def from_table(cls, table: Any, context: Any = None) -> Self:
        """Validate `table`, which must use the public keys. Validators receive `context`."""
        return cls.model_validate(table, by_alias=True, by_name=False, context=context)

    def to_table(self) -> dict[str, Any]:
        """Return the field values under their public keys."""
        return self.model_dump(by_alias=True)
