"""From raw crawls to tokenized corpora and staged mixtures.

Names load on first use, so that `import curate` and `curate --help` cost no NumPy, Arrow or Numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from curate.batch import Batch as Batch
    from curate.classifiers.training import train_classifier as train_classifier
    from curate.corpus import Corpus as Corpus
    from curate.engine.run import run as run
    from curate.errors import RunError as RunError
    from curate.errors import UserError as UserError
    from curate.explain.changes import diff as diff
    from curate.explain.fates import why as why
    from curate.explain.trial import try_pipeline as try_pipeline
    from curate.explain.views import query as query
    from curate.export.exporting import export_as as export_as
    from curate.mixture.mixture import Mixture as Mixture
    from curate.reference import describe_steps as describe_steps
    from curate.reference import init as init
    from curate.reference import json_schema as json_schema
    from curate.report import write_report as write_report
    from curate.steps.base import Rule as Rule
    from curate.steps.base import Step as Step
    from curate.steps.custom import Drop as Drop

__version__ = "0.1.0"

_HOMES = {
    "train_classifier": "curate.classifiers.training",
    "why": "curate.explain.fates",
    "try_pipeline": "curate.explain.trial",
    "query": "curate.explain.views",
    "diff": "curate.explain.changes",
    "init": "curate.reference",
    "json_schema": "curate.reference",
    "describe_steps": "curate.reference",
    "write_report": "curate.report",
    "Batch": "curate.batch",
    "Drop": "curate.steps.custom",
    "Rule": "curate.steps.base",
    "Step": "curate.steps.base",
    "RunError": "curate.errors",
    "run": "curate.engine.run",
    "Corpus": "curate.corpus",
    "Mixture": "curate.mixture.mixture",
    "export_as": "curate.export.exporting",
    "UserError": "curate.errors",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'curate' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
