"""Draw the manual's pictures into docs/images. Run it as `python docs/gallery.py`.

crania-report.png is the page of case-crania.md, as a browser prints it.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from PIL import Image

import genclass as gc

IMAGES = Path(__file__).parent / "images"
DATA = Path(__file__).parents[1] / "tests" / "data"


def save(name, drawn, *, small=True):
    figure, path = np.ravel(drawn)[0].figure, IMAGES / f"{name}.png"
    figure.savefig(path, dpi=80 if small else 110)
    plt.close(figure)
    picture = Image.open(path).convert("RGB")
    if small:  # a palette makes the file about a third as large
        picture = picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=3)
    picture.save(path, optimize=True)


def main():
    iris, penguins, two = gc.datasets.iris(), gc.datasets.penguins(), gc.datasets.two_normals()
    few = iris.groupby("Species").head(6)
    petals = gc.BayesianQDA(formula="Species ~ Petal.Length + Petal.Width", random_state=0)
    save("plug-in-and-bayes", gc.plot_plug_in_and_bayes(petals.fit(few), few), small=False)

    bayes = gc.BayesianLDA(formula="class ~ x", random_state=0).fit(two)
    save("densities", gc.plot_densities(bayes, two))
    save("regions", gc.plot_regions(gc.QDA(formula="Species ~ .").fit(iris), iris))
    save("biplot", gc.plot_biplot(gc.LDA(formula="Species ~ .").fit(iris), iris))
    save("posterior", gc.plot_posterior(petals, few, parameter="cov"))
    naive = gc.BayesianMixedNB(formula="species ~ island + bill_length_mm", random_state=0)
    save("feature-densities", gc.plot_feature_densities(naive.fit(penguins), penguins))
    flowers = gc.BayesianLDA(formula="Species ~ .", random_state=0).fit(iris)
    save("probabilities", gc.plot_probabilities(flowers, iris, most=6))

    models = ["lda", "bayesian-lda", "qda", "bayesian-qda"]
    curve = gc.learning_curve(
        models, iris, formula="Species ~ .", sizes=[21, 30, 45, 70, 105], random_state=0
    )
    save("learning-curve", gc.plot_learning_curve(curve))
    models += ["gaussian-nb", "bayesian-gaussian-nb", "logistic"]
    comparison = gc.compare(iris, models=models, formula="Species ~ .", random_state=0)
    save("comparison", gc.plot_comparison(comparison))


def predictive_check():
    few = gc.datasets.iris().groupby("Species").head(10)
    model = gc.BayesianLDA(formula="Species ~ .", random_state=0).fit(few)
    save("predictive-check", gc.plot_predictive_check(model, few))


def crania():
    table = pd.read_csv(DATA / "howells_males.csv.gz").dropna(axis="columns")
    known = table[table["population"] != "Buriat"]
    unknown = known.groupby("population").sample(frac=0.25, random_state=0)
    reference, cases = known.drop(unknown.index), unknown.loc[[1318, 126, 1138]]
    lda = gc.BayesianLDA(random_state=0)
    model = gc.Stepwise(lda, max_features=20, formula="population ~ .").fit(reference)
    save("crania-biplot", gc.plot_biplot(model, reference, new=cases))


def genes():
    khan = pd.read_csv(DATA / "khan.csv.gz")
    train, label = khan.pop("train").astype(bool), khan.pop("label")
    rows = khan[train], label[train]
    lda = gc.LDA(shrinkage="auto").fit(*rows)
    save("genes", gc.plot_biplot(lda, *rows, new=khan[~train].head(5)))


def visits():
    table = pd.read_csv(DATA / "grouped/periodontal.csv.gz")
    elsewhere, here = (rows for _, rows in table.groupby(table["clinic"] == "MS"))
    formula = "label ~ Age + GE + BOP + PDavg + CALavg + CalcI + PlI"
    model = gc.Stack(formula=formula, random_state=0).fit(elsewhere, groups="patient")
    validation, worse = gc.validate(model, here, by="patient"), ["moderate", "severe"]
    save("visits-reliability", gc.plot_reliability(validation, label=worse))
    save("visits-decision", gc.plot_decision_curve(validation, label=worse))


if __name__ == "__main__":
    main()
    predictive_check()
    crania()
    genes()
    visits()
