# Times an R peer on the first two folds: Rscript families.R data.csv peer formula...
# Prints the seconds for each fit and its predictions, and then each formula's sum of squared predictions.
suppressMessages(suppressWarnings({library(glmmTMB); library(pscl); library(ordinal); library(betareg); library(mgcv)}))
arguments <- commandArgs(TRUE)
d <- transform(read.csv(arguments[1]), choice = factor(choice), rank = factor(rank), rank_g = factor(rank_g), g = factor(g))
peer <- strsplit(arguments[2], " ")[[1]]
by_tmb <- function(f, rows) switch(peer[2],
  ziGamma = glmmTMB(f, rows, ziGamma("log"), ziformula = ~x1), nbinom2 = glmmTMB(f, rows, nbinom2, ziformula = ~x1),
  gaussian = glmmTMB(f, rows, dispformula = ~x1), beta = glmmTMB(f, rows, beta_family), glmmTMB(f, rows, get(peer[2])))
with_zeros <- function(text) as.formula(paste(text, "| x1"))
held_out <- function(text, rows, held, f = as.formula(text)) switch(peer[1],
  multinom = predict(nnet::multinom(f, rows, trace = FALSE), held, type = "probs"),
  clm = predict(clm(f, data = rows), held[names(held) != "rank"], type = "prob")$fit,
  clmm = {clmm(f, data = rows); NULL},  # which cannot predict
  glmmPQL = {MASS::glmmPQL(lme4::nobars(f), ~ 1 | g, quasipoisson, rows, verbose = FALSE); NULL},  # another method
  zeroinfl = predict(zeroinfl(with_zeros(text), rows, dist = peer[2]), held),
  hurdle = predict(hurdle(with_zeros(text), rows, dist = "negbin"), held),
  betareg = predict(betareg(f, rows), held),
  mgcv = predict(gam(f, tw(), rows, method = "ML"), held, type = "response"),
  glm = predict(glm(f, if (peer[2] == "quasipoisson") quasipoisson else binomial(peer[2]), rows), held, type = "response"),
  glmmTMB = predict(by_tmb(f, rows), held, type = "response"))
squares <- function(text, folds) sum(sapply(folds, function(fold)
  sum(suppressWarnings(held_out(text, d[d$fold != fold, ], d[d$fold == fold, ]))^2)))
formulas <- arguments[-(1:2)]
invisible(squares(formulas[1], 0))  # so that nothing is timed cold
seconds <- system.time(found <- sapply(formulas, squares, 0:1))[["elapsed"]]
cat(seconds / (2 * length(formulas)), sprintf("%.12g", found[found > 0]))
