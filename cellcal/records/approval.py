"""A plan that a person approved, with everything that the approval depends on."""

import hashlib
import json
from datetime import datetime
from functools import cached_property
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from cellcal.model.identity import ArmIdentity
from cellcal.motion.plan import Plan
from cellcal.records import storage
from cellcal.records.plan_file import StoredPlan
from cellcal.records.settings import Settings
from cellcal.records.terms import Terms, changes_since, written_terms

EDITED_PLAN = "the plan's file"


def _plan_to_json(plan: Plan) -> dict[str, Any]:
    stored: dict[str, Any] = json.loads(storage.to_json(StoredPlan.of(plan)))
    return stored


def _plan_from_json(stored: dict[str, Any]) -> Plan:
    return storage.validate(stored, StoredPlan, "The approved plan").to_model()


class Approval(BaseModel):
    """It keeps the plan and the terms as they were stored, so that their digest never changes."""

    model_config = ConfigDict(frozen=True, serialize_by_alias=True)

    approved: datetime
    digest: str
    terms: Terms
    stored_plan: dict[str, Any] = Field(alias="plan")
    arm: ArmIdentity
    format: Literal[1] = 1

    @classmethod
    def given_in(cls, settings: Settings, arm: ArmIdentity, plan: Plan, when: datetime) -> Self:
        terms = written_terms(settings, arm)
        stored = _plan_to_json(plan)
        return cls(approved=when, digest=_digest(stored, terms), terms=terms, plan=stored, arm=arm)

    @cached_property
    def plan(self) -> Plan:
        return _plan_from_json(self.stored_plan)

    def voided_by(self, settings: Settings, arm: ArmIdentity) -> list[str]:
        """What has changed since. The approval holds only if nothing has."""
        changed = changes_since(self.terms, settings, arm)
        if self.digest != _digest(self.stored_plan, self.terms):
            return [EDITED_PLAN, *changed]
        return changed


def _digest(stored_plan: dict[str, Any], terms: Terms) -> str:
    plan = json.loads(json.dumps(stored_plan), object_hook=_without_empty_keys)
    return hashlib.sha256(json.dumps([plan, terms], sort_keys=True).encode()).hexdigest()


def _without_empty_keys(table: dict[str, Any]) -> dict[str, Any]:
    """Format 1 leaves null, false and empty tables out of the digest."""
    return {
        key: value for key, value in table.items() if value not in (None, {}) and value is not False
    }
