# Rscript mixtures.R PEER FOLDER: for each NAME.train.csv there, class probabilities of NAME.test.csv.
# The last column of a training table is the class, as 0, 1, ..., and NA if the row has no label.
suppressMessages({library(mda); library(mclust)})
arguments <- commandArgs(TRUE)
# All but the three structures whose M steps iterate: those take minutes on a table of 30 features.
quick <- setdiff(mclust.options("emModelNames"), c("EVE", "VEE", "VVE"))
peers <- list(
  mda = function(X, y, new) predict(mda(y ~ ., data.frame(X, y = factor(y)), subclasses = 3), data.frame(new), type = "posterior"),
  MclustDA = function(X, y, new) predict(MclustDA(X, y, modelNames = quick, verbose = FALSE), new)$z,
  MclustSSC = function(X, y, new) predict(MclustSSC(X, y, modelNames = quick, verbose = FALSE), new)$z
)
for (file in Sys.glob(file.path(arguments[2], "*.train.csv"))) {
  set.seed(0)
  train <- as.matrix(read.csv(file, header = FALSE, na.strings = "nan"))
  new <- as.matrix(read.csv(sub("train.csv$", "test.csv", file), header = FALSE, na.strings = "nan"))
  X <- train[, -ncol(train)]
  result <- try(peers[[arguments[1]]](X, train[, ncol(train)], new), silent = TRUE)
  if (!inherits(result, "try-error"))
    write.table(result, sub("train.csv$", "proba.csv", file), sep = ",", row.names = FALSE, col.names = FALSE)
}
