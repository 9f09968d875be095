# Writes r_families.json beside this script: Rscript tests/models/frozen/r_families.R
packages <- c("glmmTMB", "ordinal", "nnet", "pscl", "MuMIn", "tweedie", "jsonlite")
invisible(suppressMessages(suppressWarnings(lapply(packages, library, character.only = TRUE))))
here <- dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE)))
set.seed(3)

n <- 300
d <- data.frame(
  g = sample(20, n, TRUE), f = sample(c("a", "b", "c"), n, TRUE), x = round(rnorm(n, 1), 2), z = round(rnorm(n), 2),
  o = round(runif(n, 0, 0.5), 2), times = sample(3, n, TRUE), fold = sample(rep(1:3, length.out = n))
)
eta <- 0.5 * (d$x - 1) + 0.4 * (d$f == "b") + rnorm(20, 0, 0.5)[d$g]
kept <- runif(n) > plogis(d$z - 1)
d$y <- round(eta + rnorm(n, 0, exp(d$z / 3)), 3)
d$count <- kept * rnbinom(n, 3, mu = exp(1.2 + eta + d$o))
d$size <- round(rgamma(n, 4, 4 / exp(eta)), 4)
d$amount <- kept * d$size
d$share <- round(rbeta(n, 10 * plogis(eta), 10 * plogis(-eta)), 5)
d$cover <- kept * d$share
d$hits <- rbinom(n, 9, rbeta(n, 4 * plogis(eta), 4 * plogis(-eta)))
d$event <- rbinom(n, 1, 0.15 * exp(eta / 2))
d$cost <- round(rgamma(n, rpois(n, exp(eta / 2)), exp(-eta / 2)), 4)
d$rank <- findInterval(eta + rlogis(n), c(-1, 0.2, 1.5))
d$choice <- c("bus", "car", "train")[apply(outer(eta, c(0, 1, -1)) - log(matrix(rexp(3 * n), n)), 1, which.max)]

or_else <- function(x, other) if (is.null(x)) other else x
in_folds <- function(predicted) do.call(rbind, lapply(1:3, function(k) as.matrix(predicted(d[d$fold != k, ], d[d$fold == k, ]))))[order(order(d$fold)), ]
case <- function(spec, fit, estimates, se, ...) list(spec = spec, k = attr(logLik(fit), "df"), loglik = as.numeric(logLik(fit)),
  estimates = I(unname(estimates)), se = I(unname(se)), ...)

# `flip` takes the coefficients of the dispersion to modsel's parameter.
by_tmb <- function(spec, family, flip = 1) {
  fit <- function(rows) glmmTMB(as.formula(spec$formula), rows, family, as.formula(or_else(spec$zero, or_else(spec$hurdle, "~ 0"))),
    as.formula(or_else(spec$dispersion, "~ 1")), control = glmmTMBControl(list(rel.tol = 1e-13, iter.max = 2000, eval.max = 2000)))
  whole <- fit(d); parts <- c("cond", if (!is.null(spec$dispersion)) "disp", "zi"); scales <- c(cond = 1, disp = flip, zi = 1)
  errors <- split(sqrt(diag(whole$sdr$cov.fixed)), names(whole$fit$par)); keys <- list(cond = "beta", zi = "betazi", disp = c("betad", "betadisp"))
  means <- predict(whole, d[1:5, ], type = "response", se.fit = TRUE)
  case(spec, whole, unlist(lapply(parts, function(p) scales[p] * fixef(whole)[[p]])), unlist(lapply(parts, function(p) abs(scales[p]) * unlist(errors[keys[[p]]]))),
    means = unname(means$fit), se_of_means = unname(means$se.fit), held_out = in_folds(function(rows, held) predict(fit(rows), held, type = "response"))[1:20])
}
ordered_by <- function(formula, link) {
  is_mixed <- grepl("|", formula, fixed = TRUE)
  fit <- function(rows) (if (is_mixed) clmm else clm)(as.formula(formula), data = transform(rows, rank = factor(rank), g = factor(g)), link = link)
  whole <- fit(d); order <- c(seq_along(coef(whole))[-(1:3)], 1:3); new <- function(rows) rows[names(rows) != "rank"]
  found <- case(list(formula = formula, family = "ordinal", link = link), whole, coef(whole)[order], sqrt(diag(vcov(whole)))[order])
  if (is_mixed) return(found)
  means <- predict(whole, new(d[1:5, ]), type = "prob", se.fit = TRUE)
  c(found, list(means = unname(means$fit), se_of_means = unname(means$se.fit), held_out = unname(in_folds(function(rows, held) predict(fit(rows), new(held), type = "prob")$fit)[1:20, ])))
}
unordered <- function(formula) {
  fit <- function(rows) multinom(as.formula(formula), rows, trace = FALSE, Hess = TRUE, maxit = 5000, reltol = 1e-15)
  whole <- fit(d)
  case(list(formula = formula, family = "multinomial"), whole, c(t(coef(whole))), sqrt(diag(vcov(whole))),
    held_out = unname(in_folds(function(rows, held) predict(fit(rows), held, type = "probs"))[1:20, ]))
}
plain <- function(formula, family, link) {
  fit <- function(rows) glm(as.formula(formula), get(family)(link), rows, start = if (family == "binomial" && link == "log") c(-2, 0), control = list(epsilon = 1e-14, maxit = 500))
  whole <- fit(d)
  c(case(list(formula = formula, family = family, link = link), whole, coef(whole), sqrt(diag(vcov(whole)))),
    list(dispersion = summary(whole)$dispersion, p = unname(coef(summary(whole))[, 4]), held_out = in_folds(function(rows, held) predict(fit(rows), held, type = "response"))[1:20]))
}
spec <- function(formula, family, ...) list(formula = formula, family = family, ...)

full <- glm(count ~ x + z + f, poisson, d, na.action = na.fail)
chat <- sum(residuals(full, "pearson")^2) / df.residual(full)
searched <- suppressMessages(dredge(full, rank = "QAICc", chat = chat))
grid <- expand.grid(y = c(0, 0.01, 0.8, 3, 25), mean = c(0.5, 6), dispersion = c(0.2, 3), power = c(1.1, 1.5, 1.95))

write(toJSON(list(
  made_with = paste(R.version.string, paste(packages, sapply(packages, function(p) format(packageVersion(p))), collapse = " ")),
  data = d,
  joint = suppressWarnings(list(
    by_tmb(spec("count ~ x + f + offset(o)", "poisson", zero = "~ z"), poisson),
    by_tmb(spec("count ~ x", "negbin", zero = "~ z + offset(o)", dispersion = "~ x"), nbinom2),
    by_tmb(spec("count ~ x + f", "poisson", hurdle = "~ z + f"), truncated_poisson),
    by_tmb(spec("count ~ x + offset(o)", "negbin", hurdle = "~ z"), truncated_nbinom2),
    by_tmb(spec("amount ~ x", "gamma", link = "log", hurdle = "~ z", dispersion = "~ x"), ziGamma("log"), -1),
    by_tmb(spec("size ~ f", "gamma", dispersion = "~ f"), Gamma, -1),
    by_tmb(spec("y ~ x + f", "gaussian", dispersion = "~ z"), gaussian),
    by_tmb(spec("share ~ x + f", "beta"), beta_family),
    by_tmb(spec("cover ~ x", "beta", link = "probit", hurdle = "~ z", dispersion = "~ z"), beta_family("probit")),
    by_tmb(spec("cbind(hits, 9 - hits) ~ x", "betabinomial", dispersion = "~ z"), betabinomial),
    by_tmb(spec("cost ~ x + f + offset(o)", "tweedie"), glmmTMB::tweedie),
    by_tmb(spec("count ~ x + (1 | g)", "negbin", zero = "~ z"), nbinom2),
    by_tmb(spec("count ~ x + (1 | g)", "poisson", hurdle = "~ z"), truncated_poisson),
    by_tmb(spec("y ~ x + (1 | g)", "gaussian", dispersion = "~ z"), gaussian),
    by_tmb(spec("share ~ x + (1 | g)", "beta"), beta_family),
    by_tmb(spec("cbind(hits, 9 - hits) ~ x + (1 | g)", "betabinomial"), betabinomial),
    by_tmb(spec("cost ~ x + (1 | g)", "tweedie"), glmmTMB::tweedie),
    ordered_by("rank ~ x + f + offset(o)", "logit"), ordered_by("rank ~ x", "probit"), ordered_by("rank ~ x", "cloglog"),
    ordered_by("rank ~ x + (1 | g)", "logit"), unordered("choice ~ x + f"))),
  links = list(plain("event ~ x", "binomial", "log"), plain("event ~ x + f", "binomial", "cauchit")),
  quasi = list(plain("amount ~ x + f", "quasipoisson", "log"), plain("cbind(hits, 9 - hits) ~ x", "quasibinomial", "logit"), plain("cover ~ x", "quasibinomial", "logit")),
  by_pscl = as.numeric(logLik(zeroinfl(count ~ x | z, d[rep(1:n, d$times), ], dist = "negbin", reltol = 1e-14))),
  chat = chat, qaicc = searched$QAICc, importance = as.list(sw(searched)),
  tweedie = transform(grid, density = mapply(function(...) dtweedie.series(...), y = y, power = power, mu = mean, phi = dispersion),
    cdf = mapply(function(...) ptweedie.series(...), q = y, power = power, mu = mean, phi = dispersion))
), digits = I(12), auto_unbox = TRUE, null = "null", na = "null", dataframe = "columns"), file.path(here, "r_families.json"))
