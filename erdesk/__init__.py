"""Find, review and clean duplicate records, offline."""

from erdesk.errors import ErdeskError
from erdesk.job import Job
lazy from erdesk.workspace import Workspace

__all__ = ["ErdeskError", "Job", "Workspace"]
