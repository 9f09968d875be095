# Writes r_mixed.json beside this script: Rscript tests/models/frozen/r_mixed.R
suppressMessages(suppressWarnings({library(lme4); library(glmmTMB); library(MuMIn); library(jsonlite)}))
here <- dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE)))
set.seed(2)

n <- 260
d <- data.frame(
  g = sample(18, n, TRUE, seq(1, 4, length.out = 18)), h = sample(7, n, TRUE), f = sample(c("a", "b", "c"), n, TRUE),
  x = round(rnorm(n, 1), 2), w = round(runif(n, 0.5, 2), 2), o = round(runif(n, 0, 0.5), 2), fold = sample(rep(1:3, length.out = n))
)
cell <- (d$g - 1) * 3 + as.integer(factor(d$f))
eta <- 0.3 * d$x + rnorm(18, 0, 0.6)[d$g] + rnorm(18, 0, 0.3)[d$g] * d$x + rnorm(7, 0, 0.4)[d$h] + rnorm(54, 0, 0.3)[cell]
d$y <- round(2 * eta + rnorm(n), 3)
d$event <- rbinom(n, 1, plogis(eta))
d$hits <- rbinom(n, 6, plogis(eta))
d$count <- rnbinom(n, 3, mu = exp(0.5 + eta + d$o))
d$size <- round(rgamma(n, 6, 6 / exp(1 + eta / 4)), 3)

spreads <- function(covariances) unname(unlist(lapply(covariances, function(v) attr(v, "stddev"))))
linear <- function(formula, weights = NULL, reml = FALSE) {
  fit <- function(rows) {
    rows$.w <- if (is.null(weights)) 1 else rows[[weights]]
    suppressMessages(lmer(as.formula(formula), rows, reml, lmerControl("bobyqa", optCtrl = list(rhoend = 1e-11)), weights = .w))
  }
  whole <- fit(d); held <- numeric(n)
  for (k in 1:3) held[d$fold == k] <- predict(fit(d[d$fold != k, ]), d[d$fold == k, ], allow.new.levels = TRUE)
  list(formula = formula, family = "gaussian", link = "identity", weights = weights, reml = reml,
    k = attr(logLik(whole), "df"), loglik = as.numeric(logLik(refitML(whole))), estimates = I(unname(fixef(whole))),
    se = I(unname(sqrt(diag(as.matrix(vcov(whole)))))), sds = c(spreads(VarCorr(whole)), sigma(whole)),
    fitted = unname(fitted(whole))[1:10], mse = weighted.mean((d$y - held)^2, weights(whole)))
}
laplace <- function(formula, family, link) {
  own <- switch(family, negbin = nbinom2(link), gamma = Gamma(link), get(family)(link))
  whole <- glmmTMB(as.formula(formula), d, own, control = glmmTMBControl(list(rel.tol = 1e-13, iter.max = 2000, eval.max = 2000)))
  list(formula = formula, family = family, link = link, weights = NULL, reml = FALSE,
    k = attr(logLik(whole), "df"), loglik = as.numeric(logLik(whole)), estimates = I(unname(fixef(whole)$cond)),
    se = I(unname(sqrt(diag(vcov(whole)$cond)))), sds = I(spreads(VarCorr(whole)$cond)), fitted = unname(fitted(whole))[1:10])
}

slopes <- lmer(y ~ x + (x | g), d, FALSE)
write(toJSON(list(
  made_with = paste(R.version.string, "lme4", packageVersion("lme4"), "glmmTMB", packageVersion("glmmTMB"), "MuMIn", packageVersion("MuMIn")),
  data = d,
  cases = suppressWarnings(list(
    linear("y ~ x + (1 | g)"), linear("y ~ x + f + offset(o) + (x | g)", "w"), linear("y ~ x + (x || g)"),
    linear("y ~ 0 + (0 + x | g)"), linear("y ~ x + (1 | g/f)"), linear("y ~ x + (f | g)"), linear("y ~ x + (1 | g) + (x | h)"),
    linear("y ~ x + (x | g) + (1 | h) + (1 | g:f)"), linear("y ~ x + f + (x | g) + (1 | h)", "w", TRUE),
    laplace("event ~ x + (1 | g)", "binomial", "logit"), laplace("event ~ x + (1 | g)", "binomial", "cloglog"),
    laplace("cbind(hits, 6 - hits) ~ x + (x | g) + (1 | h)", "binomial", "probit"),
    laplace("count ~ x + offset(o) + (x | g) + (1 | g:f)", "poisson", "log"), laplace("count ~ x + (1 | g) + (1 | h)", "negbin", "log"),
    laplace("size ~ x + (1 | g)", "gamma", "log"), laplace("size ~ x + (1 | g)", "gaussian", "log"))),
  modes = unname(as.matrix(ranef(slopes)$g)), correlation = attr(VarCorr(slopes)$g, "correlation")[1, 2],
  r2 = unname(r.squaredGLMM(slopes)[1, ]),
  r2_logit = unname(suppressWarnings(r.squaredGLMM(glmer(event ~ x + (1 | g), d, binomial)))["theoretical", ])
), digits = 12, auto_unbox = TRUE, null = "null", dataframe = "columns"), file.path(here, "r_mixed.json"))
