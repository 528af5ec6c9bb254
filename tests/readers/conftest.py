import pickle
from dataclasses import dataclass

import pytest

from curate.readers import units
from curate.readers.discovery import discover
from curate.readers.schema import concatenate
from curate.readers.spec import InputSpec


@dataclass
class Result:
    rows: list
    notes: units.ReadNotes
    units: list

    def __getitem__(self, name):
        return [row.get(name) for row in self.rows]


def _read(path, **options):
    notes, tables, found = units.ReadNotes(), [], []
    for source in discover([InputSpec(path=path, **options)]):
        cut = list(units.cut(source))
        assert sum(unit.stored_bytes for unit in cut) == source.size
        assert [unit.index for unit in cut] == list(range(len(cut)))
        found += cut
        tables += [table for unit in cut for table in units.read(pickle.loads(pickle.dumps(unit)), notes)]
    for table in tables:
        table.validate(full=True)
        assert table["id"].null_count == table["html" if "html" in table.column_names else "text"].null_count == 0
    return Result(concatenate(tables).to_pylist() if tables else [], notes, found)


@pytest.fixture(scope="session")
def read():
    """Reads an input as the engine does, unit by unit, and checks what holds for every table."""
    return _read


@pytest.fixture(scope="session")
def read_bytes(tmp_path_factory):
    """Saves bytes under a name and reads them, in units of `unit` bytes if that is given."""
    folder = tmp_path_factory.mktemp("input")

    def save_and_read(name, content, unit=None, **options):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        with pytest.MonkeyPatch.context() as patch:
            if unit:
                patch.setattr(units, "_unit_size", lambda *_: unit)
            return _read(folder / name, **options)

    return save_and_read
