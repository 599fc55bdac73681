"""Find out what a model reveals about the people in its training data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from leakaudit.errors import InputError
from leakaudit.findings import Estimate, Finding, Status
from leakaudit.version import __version__

if TYPE_CHECKING:
    from leakaudit.membership.audit import audit_model
    from leakaudit.report.document import Report

__all__ = ["Estimate", "Finding", "InputError", "Report", "Status", "__version__", "audit_model"]

# Loaded on first use, so that `leakaudit --help` doesn't wait for scikit-learn.
_HEAVY = {"audit_model": "leakaudit.membership.audit", "Report": "leakaudit.report.document"}


def __getattr__(name: str) -> Any:
    if name not in _HEAVY:
        raise AttributeError(f"module 'leakaudit' has no attribute {name!r}")
    return getattr(import_module(_HEAVY[name]), name)
