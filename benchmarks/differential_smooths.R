# Fits each case of differential_smooths.py by mgcv or gamm4, and scores modsel's fit where it is another.
# Rscript differential_smooths.R cases.json answers.json
suppressMessages(suppressWarnings({library(gamm4); library(jsonlite)}))
paths <- commandArgs(TRUE)

# The degrees of freedom with only the first order of the correction for the smoothness.
first_order <- function(model) {
  parts <- eigen(model$outer.info$hess, symmetric = TRUE)
  doubt <- parts$vectors %*% (t(parts$vectors) * ifelse(parts$values > 0, 1 / parts$values, 0))
  rho <- seq_along(model$sp) + if (is.null(model$family$n.theta)) 0 else model$family$n.theta
  moves <- model$R %*% as.matrix(model$db.drho)[, rho, drop = FALSE]
  min(sum(model$edf) + sum(crossprod(moves) * doubt[rho, rho]) / model$sig2, sum(model$edf1))
}

fit <- function(case) {
  d <- transform(as.data.frame(case$data), f = factor(f), g = factor(g))
  formula <- as.formula(paste("y ~", case$in_r))
  family <- function() switch(case$family, negbin = nb(), beta = betar(), tweedie = tw(), ordinal = ocat(R = 4),
    gamma = Gamma(case$link), get(case$family)(case$link))
  if (case$is_mixed) {
    loglik <- logLik(gamm4(formula, ~ (1 | g), family(), d, REML = FALSE)$mer)
    return(list(loglik = as.numeric(loglik), k = attr(loglik, "df")))
  }
  by_reml <- function(sp = NULL) gam(formula, family(), d, w, method = "REML", sp = sp,
    control = gam.control(epsilon = 1e-10, scale.est = "pearson", newton = list(conv.tol = 1e-8)))
  first <- function(values) as.matrix(values)[, 1]
  own <- by_reml(); se <- first(predict(own, type = "response", se.fit = TRUE)$se.fit)
  apart <- function(model) sqrt(mean(((first(predict(model, type = "response")) - case$ours$means) / se)^2))
  if (apart(own) < 0.01) {
    k <- attr(logLik(own), "df") - (case$family == "quasipoisson")
    # glm's dispersion, which the other models in a table have, and not Fletcher's.
    loglik <- if (case$family == "gamma") 1 - Gamma()$aic(d$y, 1, fitted(own), d$w, deviance(own)) / 2 else logLik(own)
    return(list(loglik = as.numeric(loglik), k = k, first_order = k - sum(own$edf2) + first_order(own), edf = sum(summary(own)$edf), se = se))
  }
  starts <- list(pmin(log(own$sp), 12), pmin(log(own$sp), 5) - 1, 0 * own$sp + 9)
  best <- list(objective = Inf)
  for (start in starts) if (best$objective > 1e-5) {
    found <- nlminb(start, function(rho) apart(by_reml(exp(rho)))^2, lower = -20, upper = 25,
      control = list(abs.tol = 1e-6, iter.max = 30))
    if (found$objective < best$objective) best <- found
  }
  list(loglik = NA, rise = unname(by_reml(exp(best$par))$gcv.ubre - own$gcv.ubre), left = sqrt(best$objective))
}

cases <- fromJSON(paths[1], simplifyDataFrame = FALSE)
answers <- lapply(cases, function(case) tryCatch(suppressMessages(suppressWarnings(fit(case))), error = function(e) list()))
write(toJSON(answers, digits = NA, auto_unbox = TRUE, na = "null"), paths[2])
