# Writes r_distributions.json beside this script, from the data of r_values.json:
# Rscript tests/models/frozen/r_distributions.R
suppressPackageStartupMessages({library(MASS); library(MuMIn); library(statmod); library(jsonlite)})
here <- dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE)))
d <- as.data.frame(fromJSON(file.path(here, "r_values.json"))$data)
options(na.action = "na.fail")
control <- glm.control(epsilon = 1e-15, maxit = 200)

fit <- function(case, frame) {
  frame$.w <- if (is.null(case$weights)) 1 else frame[[case$weights]]
  formula <- as.formula(case$formula)
  if (case$family == "negbin") return(suppressWarnings(glm.nb(formula, frame, control = control)))
  if (case$family == "gaussian" && case$link == "identity") return(lm(formula, frame, weights = .w))
  family <- switch(case$family, gamma = Gamma, inverse_gaussian = inverse.gaussian, get(case$family))(link = case$link)
  glm(formula, family, frame, weights = .w, control = control)
}

# One row's log density, cdf and quantile function.
predicted <- function(case, model, row) {
  w <- if (is.null(case$weights)) 1 else row[[case$weights]]
  if (!inherits(model, "glm")) {
    p <- predict(model, row, se.fit = TRUE); s <- sqrt(p$se.fit^2 + p$residual.scale^2 / w)
    return(list(d = function(y) dt((y - p$fit) / s, p$df, log = TRUE) - log(s),
                p = function(y) pt((y - p$fit) / s, p$df), q = function(level) p$fit + s * qt(level, p$df)))
  }
  mu <- predict(model, row, type = "response"); phi <- deviance(model) / nobs(model) / w
  of <- function(name, ...) list(d = function(y) get(paste0("d", name))(y, ..., log = TRUE),
    p = function(y) get(paste0("p", name))(y, ...), q = function(level) get(paste0("q", name))(level, ...))
  switch(case$family, gaussian = of("norm", mu, sqrt(phi)), gamma = of("gamma", shape = 1 / phi, scale = mu * phi),
    inverse_gaussian = of("invgauss", mean = mu, dispersion = phi), poisson = of("pois", mu),
    negbin = of("nbinom", size = model$theta, mu = mu))
}

losses <- function(case, f, y) {
  crps <- if (case$family %in% c("poisson", "negbin")) sum((f$p(0:2000) - (0:2000 >= y))^2) else
    integrate(function(x) f$p(x)^2, f$q(1e-9), y, rel.tol = 1e-10)$value +
    integrate(function(x) (1 - f$p(x))^2, y, f$q(1 - 1e-9), rel.tol = 1e-10)$value
  error <- y - f$q(0.8)
  c(log_loss = -f$d(y), crps = crps, quantile_0.8 = error * (0.8 - (error < 0)), coverage = y >= f$q(0.025) && y <= f$q(0.975))
}

case <- function(formula, family, link, weights = NULL) {
  case <- list(formula = formula, family = family, link = link, weights = weights)
  y <- eval(as.formula(formula)[[2]], d); w <- if (is.null(weights)) rep(1, nrow(d)) else d[[weights]]
  models <- lapply(1:3, function(k) fit(case, d[d$fold != k, ]))
  by_row <- sapply(seq_len(nrow(d)), function(i) unname(losses(case, predicted(case, models[[d$fold[i]]], d[i, ]), y[i])))
  whole <- fit(case, d)
  c(case, list(
    scores = as.list(setNames(drop(by_row %*% w) / sum(w), c("log_loss", "crps", "quantile_0.8", "coverage"))),
    limits = t(sapply(1:4, function(i) predicted(case, whole, d[i, ])$q(c(0.05, 0.95)))),
    se = unname(predict(whole, d[1:4, ], type = "response", se.fit = TRUE)$se.fit),
    link_se = unname(predict(whole, d[1:4, ], se.fit = TRUE)$se.fit), eta = unname(predict(whole, d[1:4, ]))))
}

weighted <- lm(y ~ x + z + g, d, weights = w)
average <- model.avg(suppressMessages(dredge(lm(y ~ x + z + u + g, d))), fit = TRUE)
write(toJSON(list(
  made_with = paste(R.version.string, "MuMIn", packageVersion("MuMIn"), "statmod", packageVersion("statmod")),
  cases = list(
    case("y ~ x + z + g", "gaussian", "identity"), case("y ~ x + z + g + offset(u)", "gaussian", "identity", "w"),
    case("size ~ x + g", "gaussian", "log", "w"), case("size ~ x + g", "gamma", "inverse"),
    case("size ~ x + g", "gamma", "log", "w"), case("size ~ x + g", "inverse_gaussian", "log", "w"),
    case("count ~ x + offset(log(exposure))", "poisson", "log"), case("count ~ x + g", "negbin", "log")),
  prediction = unname(predict(weighted, d[1:4, ], interval = "prediction", weights = d$w[1:4])),
  confidence = unname(predict(weighted, d[1:4, ], interval = "confidence", level = 0.8)),
  sigma = sigma(weighted), studentised = unname(qnorm(pt(rstudent(weighted), df.residual(weighted) - 1))),
  gamma_residuals = unname(qresiduals(gamma <- glm(size ~ x + g, Gamma("log"), d, control = control), deviance(gamma) / nrow(d))),
  averaged_se = unname(predict(average, d[1:4, ], se.fit = TRUE)$se.fit)
), digits = 12, auto_unbox = TRUE, null = "null"), file.path(here, "r_distributions.json"))
