# Rscript differential.R CASES.json: replaces each case of differential.py by R's answers for its fits.
path <- commandArgs(trailingOnly = TRUE)[1]
tight <- glm.control(1e-12, 200)

fit_r <- function(case, d) {
  formula <- as.formula(case$formula)
  environment(formula) <- environment()
  if (case$family == "negbin") {
    return(do.call(MASS::glm.nb, list(formula, d, weights = d$prior, link = as.name(case$link), control = glm.control(1e-10, 50))))
  }
  name <- switch(case$family, gamma = "Gamma", inverse_gaussian = "inverse.gaussian", case$family)
  glm(formula, do.call(name, list(link = case$link)), d, weights = prior, control = tight)
}

# Written from the densities, so that one function judges the means of both sides.
loglik <- function(case, d, mu, alpha) {
  y <- d$y
  precise <- case$weights == "precision" && case$family %in% c("gaussian", "gamma", "inverse_gaussian")
  copies <- if (precise) 1 + 0 * y else d$prior
  deviances <- switch(case$family,
    gaussian = (y - mu)^2, gamma = 2 * ((y - mu) / mu - log(y / mu)), inverse_gaussian = (y - mu)^2 / (y * mu^2), 0)
  dispersion <- sum(d$prior * deviances) / sum(copies) / (if (precise) d$prior else 1)
  sum(copies * switch(case$family,
    gaussian = dnorm(y, mu, sqrt(dispersion), log = TRUE),
    gamma = dgamma(y, 1 / dispersion, scale = mu * dispersion, log = TRUE),
    inverse_gaussian = -(log(2 * pi * dispersion * y^3) + deviances / dispersion) / 2,
    binomial = dbinom(y, 1, mu, log = TRUE),
    if (alpha == 0) dpois(y, mu, log = TRUE) else dnbinom(y, 1 / alpha, mu = mu, log = TRUE)))
}

answer <- function(case, fit) {
  whole <- as.data.frame(lapply(case$data, unlist))
  d <- whole[unlist(fit$train), ]
  if (case$weights == "frequency") d <- d[rep(seq_len(nrow(d)), d$w), ]
  d$prior <- switch(case$weights, precision = d$w, sampling = d$w / mean(d$w), 1)
  out <- list(loglik = NA, converged = FALSE)
  if (!is.null(fit$means)) {
    means <- unlist(fit$means)
    out$at_ours <- loglik(case, d, if (case$weights == "frequency") rep(means, whole$w[unlist(fit$train)]) else means, fit$alpha)
  }
  own <- tryCatch(suppressWarnings(fit_r(case, d)), error = function(e) NULL)
  if (is.null(own)) return(out)
  out$loglik <- loglik(case, d, fitted(own), if (is.null(own$theta)) 0 else 1 / own$theta)
  out$converged <- own$converged && !own$boundary && is.null(own$th.warn) && !anyNA(coef(own))
  if (length(fit$test)) out$held_out <- I(unname(suppressWarnings(predict(own, whole[unlist(fit$test), ], type = "response"))))
  out
}

answers <- lapply(jsonlite::read_json(path), function(case) lapply(case$fits, function(fit) answer(case, fit)))
jsonlite::write_json(answers, path, auto_unbox = TRUE, digits = NA, na = "null")
