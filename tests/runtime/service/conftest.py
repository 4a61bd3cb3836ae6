import pytest

from feint import InspectionPolicy
from games import payments

COLUMNS = ["amount", "abroad", "channel", "age"]


@pytest.fixture(scope="session")
def policies(tmp_path_factory):
    """Two model files. The second reads fewer columns."""
    folder, table = tmp_path_factory.mktemp("policies"), payments()
    for name, columns in ("first", COLUMNS), ("second", COLUMNS[:2]):
        policy = InspectionPolicy(budget=0.2, floor=0.01, pos_label="yes")
        policy.fit(table[columns], table["fraud"]).save(folder / f"{name}.feint")
    return folder / "first.feint", folder / "second.feint"


@pytest.fixture(scope="session")
def events():
    rows = payments()[COLUMNS].to_dicts()

    def make(prefix, count=600):
        return [{"id": f"{prefix}{i}", "features": rows[i % len(rows)]} for i in range(count)]

    return make
