"""Data files as pandas tables.

Cells are first read as they were typed, and given a type afterwards: by their own column for fitting, and
by the fitted schema for explaining. So no guess made on the way in can lose what was written.
"""

from wayforward.tables.reading.fitted import Rows, rows_to_explain, vocabulary_of
from wayforward.tables.reading.opening import read_source
from wayforward.tables.reading.probing import Scorer
from wayforward.tables.reading.source import Format, Source, Vocabulary
from wayforward.tables.reading.training import training_table

__all__ = [
    "Format",
    "Rows",
    "Scorer",
    "Source",
    "Vocabulary",
    "read_source",
    "rows_to_explain",
    "training_table",
    "vocabulary_of",
]
