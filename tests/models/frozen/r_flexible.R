# Writes r_flexible.json beside this script: Rscript tests/models/frozen/r_flexible.R
suppressMessages(suppressWarnings({library(gamm4); library(glmnet); library(jsonlite)}))
here <- dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE)))
set.seed(4)

n <- 240
d <- data.frame(
  x = round(runif(n), 3), z = round(rnorm(n), 2), u = round(rexp(n), 2), month = sample(12, n, TRUE),
  f = factor(sample(c("a", "b", "c"), n, TRUE)), g = sample(12, n, TRUE), w = round(runif(n, 0.5, 2), 2),
  o = round(runif(n, 0, 0.5), 2), fold = rep(1:3, length.out = n)
)
eta <- with(d, sin(5 * x + 0.4 * as.integer(f)) + 0.2 * z^2 - 0.2 * u + 0.4 * cos(pi * month / 6) + rnorm(12, 0, 0.4)[g])
d <- transform(d,
  y = round(eta + rnorm(n, 0, 0.6), 3), event = rbinom(n, 1, plogis(1.5 * eta)), hits = rbinom(n, 6, plogis(eta)),
  count = rnbinom(n, 3, mu = exp(0.5 + eta + o)), size = round(rgamma(n, 6, 6 / exp(1 + eta / 3)), 3),
  share = round(rbeta(n, 9 * plogis(eta), 9 * plogis(-eta)), 5), rank = 1 + findInterval(2 * eta + rlogis(n), c(-1, 0.5, 2)),
  cost = round(rgamma(n, 2 * rpois(n, exp(eta / 2)), exp(-eta / 2)), 3)
)
new <- transform(d[1:4, ], x = c(-0.2, 0.3, 0.6, 1.3), month = c(0, 4, 12, 15))
in_r <- function(text) as.formula(gsub("\\bs\\((?![^)]*bs=)([^)]*)\\)", "s(\\1, bs='cr')", text, perl = TRUE))
first <- function(values) unname(as.matrix(values)[, 1])

smooth <- function(formula, family = "gaussian", link = "identity", weights = NULL, as_r = formula, knots = NULL) {
  fit <- function(rows) gam(in_r(as_r), switch(family, negbin = nb(), beta = betar(), tweedie = tw(), ordinal = ocat(R = 4),
    gamma = Gamma(link), get(family)(link)), transform(rows, .w = if (is.null(weights)) 1 else w), .w, method = "REML", knots = knots,
    control = gam.control(epsilon = 1e-10, scale.est = "pearson", newton = list(conv.tol = 1e-9)))
  whole <- fit(d); held <- d$fold == 1; at_new <- predict(whole, new, type = "response", se.fit = TRUE)
  loglik <- if (family == "gamma") 1 - Gamma()$aic(d$size, 1, fitted(whole), rep(1, n), deviance(whole)) / 2 else logLik(whole)
  list(formula = formula, family = family, link = link, weights = weights, loglik = as.numeric(loglik), k = attr(logLik(whole), "df"),
    edf = I(unname(summary(whole)$edf)), new = first(at_new$fit), se = first(at_new$se.fit),
    held = first(predict(fit(d[!held, ]), d[held, ], type = "response")), coefficients = unname(summary(whole)$p.table[, 1:2, drop = FALSE]))
}

mixed <- function(formula, family = "gaussian", reml = FALSE) {
  fit <- gamm4(in_r(formula), ~ (1 | g), get(family)(), d, REML = reml)
  # Outside least squares, gamm4's degrees of freedom are rough.
  edf <- summary(if (family == "gaussian") fit$gam else gam(update(in_r(formula), . ~ . + s(g, bs = "re")), get(family)(),
    transform(d, g = factor(g)), method = "ML"))$edf[seq_along(fit$gam$smooth)]
  list(formula = paste(formula, "+ (1 | g)"), family = family, reml = reml, loglik = as.numeric(logLik(fit$mer)),
    k = attr(logLik(fit$mer), "df"), edf = I(unname(edf)), fitted = unname(fitted(fit$mer))[1:20])
}
marginal <- logLik(gamm(in_r("y ~ s(x) + z"), data = d, method = "ML")$lme)

path <- function(response, family, alpha, offset = FALSE, weights = FALSE) {
  x <- model.matrix(~ x + z + u + f + month, d)[, -1]
  shared <- list(x = x, y = d[[response]], family = family, alpha = alpha, thresh = 1e-16, maxit = 1e7,
    offset = if (offset) d$o, weights = if (weights) d$w else rep(1, n))
  whole <- do.call(glmnet, shared); crossed <- do.call(cv.glmnet, c(shared, list(lambda = whole$lambda, foldid = d$fold)))
  each <- if (family == "multinomial") coef(whole) else list(coef(whole))
  list(formula = paste(response, "~ x + z + u + f + month", if (offset) "+ offset(o)" else ""), family = family, l1_ratio = alpha,
    weights = if (weights) "w", grid = whole$lambda, curve = crossed$cvm, least = crossed$lambda.min, simple = crossed$lambda.1se,
    twentieth = unname(unlist(lapply(each, function(one) one[, 20]))))
}

columns <- list(x = d$x, few = d$x[1:40], heaped = pmax(d$z, -0.5), month = d$month, five = pmin(d$month, 5))
spline <- function(column, knots) list(column = columns[[column]], knots = knots,
  basis = unname(Hmisc::rcspline.eval(columns[[column]], nk = knots, inclx = TRUE)[1:12, ]))

write(toJSON(list(
  made_with = paste(c(R.version.string, sapply(c("mgcv", "gamm4", "glmnet", "Hmisc"), function(p) paste(p, packageVersion(p)))), collapse = "; "),
  data = d, new = new,
  smooths = list(
    smooth("y ~ s(x)"), smooth("y ~ s(x, k=6) + s(z) + s(u, k=4) + f", weights = "w"), smooth("y ~ f + s(x, by=f, k=6)"),
    smooth("hits ~ s(x, by=f, k=5)"), smooth("y ~ s(x, by=u)"), smooth("y ~ te(x, z) + u"), smooth("y ~ s(x) + s(month, bs='cc', k=6)"),
    smooth("y ~ f + s(x) + s(x, by=ordered(f), k=5)", as_r = "y ~ f + s(x) + s(x, bs='cr', by=ordered(f), k=5)"), smooth("y ~ te(x, month, bs=c('cr', 'cc'), k=c(6, 4))"),
    smooth("y ~ s(month, bs='cc', knots=c(0.5, 12.5))", as_r = "y ~ s(month, bs='cc')", knots = list(month = c(0.5, 12.5))),
    smooth("y ~ s(x, knots=c(0, 0.2, 0.5, 0.7, 1))", as_r = "y ~ s(x, k=5)", knots = list(x = c(0, 0.2, 0.5, 0.7, 1))),
    smooth("event ~ s(x) + z", "binomial", "logit"), smooth("cbind(hits, 6 - hits) ~ s(x) + s(z, k=5)", "binomial", "probit"),
    smooth("count ~ s(x) + offset(o)", "poisson", "log"), smooth("count ~ s(x) + f", "quasipoisson", "log"),
    smooth("count ~ s(x) + offset(o)", "negbin", "log"), smooth("size ~ s(x) + u", "gamma", "log"), smooth("size ~ s(x)", "gaussian", "log"),
    smooth("share ~ s(x) + u", "beta", "logit"), smooth("cost ~ s(x)", "tweedie", "log"), smooth("rank ~ s(x) + u", "ordinal", "logit")),
  mixed = list(mixed("y ~ s(x) + s(z, k=5)"), mixed("y ~ f + s(x, by=f, k=5)"), mixed("y ~ s(x)", reml = TRUE),
    mixed("count ~ s(x, k=6)", "poisson"), mixed("event ~ s(x, k=6) + u", "binomial")),
  marginal = list(loglik = as.numeric(marginal), k = attr(marginal, "df")),
  paths = list(path("y", "gaussian", 1), path("y", "gaussian", 0), path("y", "gaussian", 0.4, TRUE, TRUE), path("event", "binomial", 1),
    path("event", "binomial", 0), path("count", "poisson", 1, TRUE), path("rank", "multinomial", 0.7)),
  splines = suppressWarnings(list(spline("x", 3), spline("x", 5), spline("x", 7), spline("few", 4), spline("heaped", 3), spline("heaped", 5),
    spline("month", 4), spline("five", 4)))
), digits = 10, auto_unbox = TRUE, null = "null", dataframe = "columns"), file.path(here, "r_flexible.json"))
