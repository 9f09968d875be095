# Fits each case of differential_mixed.py, on all rows and in each fold, by lme4 and by glmmTMB.
# Rscript differential_mixed.R cases.json answers.json
suppressMessages(suppressWarnings({library(lme4); library(glmmTMB); library(jsonlite)}))
paths <- commandArgs(TRUE)
tried <- function(code) tryCatch(suppressMessages(suppressWarnings(code)), error = function(e) NULL)

fit <- function(case, rows, held) {
  formula <- as.formula(case$formula)
  family <- switch(case$family, negbin = nbinom2(), gamma = Gamma(case$link), get(case$family)(case$link))
  # lme4's other likelihoods are not Laplace's on the observed curvature.
  by_lme4 <- if (case$family == "gaussian") tried(lmer(formula, rows, REML = FALSE, weights = w))
    else if (case$link %in% c("logit", "log") && case$family %in% c("binomial", "poisson")) tried(glmer(formula, rows, family))
  by_tmb <- if (case$family != "gaussian") tried(glmmTMB(formula, rows, family, se = FALSE))
  logliks <- c(if (is.null(by_lme4)) NA else as.numeric(logLik(by_lme4)), if (is.null(by_tmb)) NA else -by_tmb$fit$objective)
  # glmer stops its inner search early, which can overstate its likelihood. glmmTMB's is then the one to trust.
  best <- if (is.finite(logliks[2]) && !isTRUE(logliks[1] > logliks[2] + 0.02)) 2 else 1
  model <- list(by_lme4, by_tmb)[[best]]
  means <- if (!is.null(model) && nrow(held)) tried(predict(model, held, type = "response", allow.new.levels = TRUE))
  list(loglik = logliks[best], means = I(if (is.null(means)) numeric() else unname(means)))
}

answers <- lapply(fromJSON(paths[1], simplifyDataFrame = FALSE), function(case) {
  d <- as.data.frame(case$data)
  lapply(-1:max(d$fold), function(fold) fit(case, d[d$fold != fold, ], d[d$fold == fold, ]))
})
write(toJSON(answers, digits = 12, auto_unbox = TRUE, na = "null"), paths[2])
