# Fits each case of differential_families.py, on all rows and in each fold, by every package that can.
# Rscript differential_families.R cases.json answers.json
suppressMessages(suppressWarnings({library(glmmTMB); library(pscl); library(ordinal); library(nnet); library(jsonlite)}))
paths <- commandArgs(TRUE)
tried <- function(code) tryCatch(suppressMessages(suppressWarnings(code)), error = function(e) NULL)
or_else <- function(x, other) if (is.null(x)) other else x
answer <- function(loglik, means, zeros = 0)
  list(loglik = as.numeric(loglik), means = I(as.numeric(tried(means))), is_step = sum(abs(zeros) > 10) > 1)

by_tmb <- function(spec, rows, held) {
  cut <- !is.null(spec$hurdle)
  family <- switch(spec$family, poisson = if (cut) truncated_poisson() else poisson(),
    negbin = if (cut) truncated_nbinom2() else nbinom2(), gamma = ziGamma("log"), beta = beta_family(), get(spec$family)())
  fit <- glmmTMB(as.formula(spec$formula), rows, family, as.formula(or_else(spec$zero, or_else(spec$hurdle, "~ 0"))),
    as.formula(or_else(spec$dispersion, "~ 1")), se = FALSE)
  if (grepl("|", spec$formula, fixed = TRUE) && fit$fit$convergence) return(NULL)  # as where Laplace is singular
  # Its densities lose their digits as theta or phi grows, which can overstate the likelihood.
  if (spec$family != "gaussian" && max(predict(fit, type = "disp"), 0, na.rm = TRUE) > 1e8) return(NULL)
  answer(-fit$fit$objective, if (!grepl("|", spec$formula, fixed = TRUE)) predict(fit, held, type = "response"), fixef(fit)$zi)
}

by_pscl <- function(spec, rows, held) {
  formula <- as.formula(paste(spec$formula, sub("~", "|", or_else(spec$zero, spec$hurdle))))
  fit <- (if (is.null(spec$zero)) hurdle else zeroinfl)(formula, rows, dist = spec$family)
  answer(logLik(fit), predict(fit, held), coef(fit, "zero"))
}

of_classes <- function(spec, rows, held) {
  rows$y <- factor(rows$y); formula <- as.formula(spec$formula); held$y <- NULL
  if (spec$family == "multinomial") {
    fit <- multinom(formula, rows, trace = FALSE, maxit = 5000, reltol = 1e-14)
    return(answer(logLik(fit), t(predict(fit, held, type = "probs"))))
  }
  if (grepl("|", spec$formula, fixed = TRUE))  # under the cloglog link, clmm is several units from the true integral
    return(if (spec$link != "cloglog") answer(logLik(clmm(formula, data = rows, link = spec$link)), NULL))
  fit <- clm(formula, data = rows, link = spec$link)
  answer(logLik(fit), t(predict(fit, held, type = "prob")$fit))
}

best <- function(spec, rows, held) {
  has_pscl <- spec$family %in% c("poisson", "negbin") && is.null(spec$dispersion) && !grepl("|", spec$formula, fixed = TRUE)
  fitters <- if (spec$family %in% c("ordinal", "multinomial")) c(of_classes) else c(by_tmb, if (has_pscl) by_pscl)
  found <- Filter(function(one) isTRUE(is.finite(one$loglik)), lapply(fitters, function(by) tried(by(spec, rows, held))))
  if (length(found)) found[[which.max(sapply(found, `[[`, "loglik"))]] else answer(NA, NULL)
}

answers <- lapply(fromJSON(paths[1], simplifyDataFrame = FALSE), function(case) {
  d <- as.data.frame(case$data)
  lapply(-1:max(d$fold), function(fold) best(case$spec, d[d$fold != fold, ], d[d$fold == fold, ]))
})
write(toJSON(answers, digits = 12, auto_unbox = TRUE, na = "null"), paths[2])
