# Times an R peer on the first few folds: Rscript clustered.R data.csv fitter formula...
# Prints the seconds for each fit and its predictions, and then each formula's squared error on those folds.
suppressMessages({library(lme4); library(fixest)})
setFixest_nthreads(1); setFixest_notes(FALSE)
arguments <- commandArgs(TRUE)
d <- read.csv(arguments[1])
fit <- switch(arguments[2],
  lmer = function(f, rows) lmer(f, rows, REML = FALSE), glmer = function(f, rows) glmer(f, rows, binomial), feols = feols)
errors <- function(text, folds) sum(sapply(folds, function(fold) {
  model <- suppressMessages(suppressWarnings(fit(as.formula(text), d[d$fold != fold, ])))
  held <- d[d$fold == fold, ]
  sum((held[[all.vars(as.formula(text))[1]]] - predict(model, held, type = "response"))^2)
}))
formulas <- arguments[-(1:2)]
invisible(errors(formulas[1], 0))  # so that nothing is timed cold
seconds <- system.time(found <- sapply(formulas, errors, 0:1))[["elapsed"]]
cat(seconds / (2 * length(formulas)), sprintf("%.12g", found))
