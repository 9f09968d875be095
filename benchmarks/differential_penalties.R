# Fits each case of differential_penalties.py by glmnet, and cross-validates it on the same grid.
# Rscript differential_penalties.R cases.json answers.json
suppressMessages({library(glmnet); library(jsonlite)})
paths <- commandArgs(TRUE)

fit <- function(case) {
  shared <- list(x = case$x, y = case$y, family = case$family, weights = case$w, alpha = case$l1_ratio,
    offset = if (any(case$offset != 0)) case$offset, thresh = 1e-11, maxit = 1e5)
  whole <- do.call(glmnet, shared)
  crossed <- do.call(cv.glmnet, c(shared, list(lambda = whole$lambda, foldid = case$fold + 1)))
  each <- if (case$family == "multinomial") unname(coef(whole)) else list(coef(whole))
  list(lambda = whole$lambda, coefficients = lapply(each, as.matrix), is_whole = whole$jerr == 0, cvm = I(crossed$cvm),
    chosen = c(crossed$lambda.min, crossed$lambda.1se))
}

cases <- fromJSON(paths[1], simplifyDataFrame = FALSE)
answers <- lapply(cases, function(case) tryCatch(suppressWarnings(fit(case)), error = function(e) list()))
write(toJSON(answers, digits = NA, auto_unbox = TRUE), paths[2])
