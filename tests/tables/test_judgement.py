"""Python and the command line judge a column alike."""

import numpy as np
import pytest

import genclass as gc
from genclass.cli import main

IRIS = gc.datasets.iris()
NO_FEATURES = {
    "visit": [f"V{i:04}" for i in np.random.default_rng(0).permutation(150)],
    "date": [f"2021-{1 + i % 12:02}-{1 + i % 28:02}" for i in range(150)],
}


@pytest.mark.slow
@pytest.mark.parametrize("name", NO_FEATURES)
@pytest.mark.parametrize("model", [gc.LDA(), gc.MixedNB(), gc.Stack(), gc.Stepwise()], ids=repr)
def test_a_frame_loses_the_column_that_a_file_loses(model, name, tmp_path, capsys):
    table = IRIS.assign(**{name: NO_FEATURES[name]})
    table.to_csv(path := tmp_path / "table.csv", index=False)
    main(["fit", str(path), "--target", "Species", "--model", "lda", "-o", f"{tmp_path}/m.nc"])
    assert any("Left out" in line and name in line for line in capsys.readouterr().err.split("\n"))
    with pytest.warns(UserWarning, match=repr(name)):
        model.set_params(formula="Species ~ .").fit(table)
    assert name not in model.feature_names_in_


def test_a_column_that_the_formula_names_is_kept():
    table = IRIS.assign(date=NO_FEATURES["date"])
    assert "date" in gc.MixedNB(formula="Species ~ Petal.Width + date").fit(table).kinds_


def test_a_repeated_identifier_in_a_frame_is_no_feature_unless_it_is_stated():
    visits = gc.datasets.iris().assign(patient=[f"P{i // 3}" for i in range(150)])
    with pytest.raises(ValueError, match="Give it to groups="):
        gc.LDA(formula="Species ~ .").fit(visits)
    assert len(gc.compare(visits, models=["lda"], formula="Species ~ .", groups="patient").table)
    stated = visits.astype({"patient": "category"})
    assert len(gc.BayesianLDA(formula="Species ~ .").fit(stated).features_) == 4 + 49
