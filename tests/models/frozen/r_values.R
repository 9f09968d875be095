# Writes r_values.json beside this script: Rscript tests/models/frozen/r_values.R
suppressPackageStartupMessages({library(MASS); library(MuMIn); library(jsonlite)})
here <- dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE)))
options(na.action = "na.fail")
set.seed(1)

n <- 90
d <- data.frame(
  x = round(runif(n, -1, 1), 3), z = round(rnorm(n), 3), u = round(rnorm(n), 3), g = sample(c("a", "b", "c"), n, TRUE),
  w = round(runif(n, 0.5, 3), 2), times = sample(1:4, n, TRUE), trials = sample(3:12, n, TRUE),
  o = round(runif(n, 0, 0.01), 4), exposure = round(runif(n, 0.5, 2), 2), fold = sample(rep(1:3, length.out = n))
)
eta <- 0.5 * d$x + 0.12 * d$z + 0.2 * (d$g == "b")
d$y <- round(2 * eta + rnorm(n, sd = 0.7), 3)
d$size <- round(rgamma(n, 12, 12 / exp(1 + eta / 2)), 3)
d$count <- rnbinom(n, 4, mu = exp(2.3 + eta) * sqrt(d$exposure))
d$event <- rbinom(n, 1, plogis(2.5 * eta))
d$hits <- rbinom(n, d$trials, plogis(eta))
d$share <- d$hits / d$trials

fit <- function(case, rows) {
  frame <- d[rows, ]
  frame$.w <- if (is.null(case$weights)) 1 else frame[[case$weights]]
  formula <- as.formula(case$formula)
  control <- glm.control(epsilon = 1e-15, maxit = 200)
  start <- if (case$link == "1/mu^2") c(0.15, 0, 0, 0) else if (case$link == "identity" && grepl("count", case$formula)) c(10, 0, 0, 0)
  if (case$family == "negbin") {
    call <- list(formula, data = frame, weights = frame$.w, link = case$link, start = start, control = control)
    return(suppressWarnings(do.call(glm.nb, call)))
  }
  name <- switch(case$family, gamma = "Gamma", inverse_gaussian = "inverse.gaussian", case$family)
  family <- do.call(name, list(link = case$link))
  suppressWarnings(glm(formula, family, frame, weights = .w, start = start, control = control))
}

measure <- function(case) {
  model <- fit(case, seq_len(n))
  held_out <- numeric(n)
  for (k in 1:3) held_out[d$fold == k] <- predict(fit(case, d$fold != k), d[d$fold == k, ], type = "response")
  loglik <- as.numeric(logLik(model))
  if (case$family %in% c("gamma", "inverse_gaussian") && !is.null(case$weights)) {
    # R takes these weights as frequencies. As precisions, a row's dispersion is D / (n w).
    phi <- deviance(model) / (n * d[[case$weights]]); mu <- fitted(model); y <- model$y
    loglik <- sum(if (case$family == "gamma") dgamma(y, 1 / phi, scale = mu * phi, log = TRUE)
                  else -(log(2 * pi * phi * y^3) + (y - mu)^2 / (phi * y * mu^2)) / 2)
  }
  table <- coef(summary(model))
  c(case, list(k = attr(logLik(model), "df"), loglik = loglik, estimate = unname(table[, 1]),
               se = unname(table[, 2]), held_out = signif(held_out, 9)))
}

cases <- list()
add <- function(family, links, formula, weights = NULL) for (link in links) {
  case <- list(family = family, link = link, formula = formula)
  case$weights <- weights
  cases[[length(cases) + 1]] <<- measure(case)
}
add("gaussian", c("identity", "log", "inverse"), "size ~ g + x")
add("gaussian", c("identity", "log"), "size ~ g + x + offset(o)", "w")
add("gaussian", "identity", "y ~ 0 + x + z", "w")
add("gamma", c("inverse", "log", "identity"), "size ~ g + x")
add("gamma", c("inverse", "log"), "size ~ g + x + offset(o)", "w")
add("inverse_gaussian", c("1/mu^2", "inverse", "log", "identity"), "size ~ g + x")
add("inverse_gaussian", "1/mu^2", "size ~ g + x + offset(o)", "w")
add("binomial", c("logit", "probit", "cloglog"), "event ~ g + x")
add("binomial", c("logit", "cloglog"), "event ~ g + x + offset(log(exposure))", "times")
add("binomial", c("logit", "probit"), "cbind(hits, trials - hits) ~ g + x")
add("binomial", "logit", "cbind(hits, trials - hits) ~ g + x", "times")
add("binomial", "logit", "share ~ g + x", "trials")
for (family in c("poisson", "negbin")) {
  add(family, c("log", "identity", "sqrt"), "count ~ g + x")
  add(family, "log", "count ~ g + x + offset(log(exposure))", "times")
}

search <- function(formula, family, criterion, weights = NULL, keep = NULL, max_terms = NULL) {
  d$.w <- if (is.null(weights)) 1 else d[[weights]]
  assign("frame", d, globalenv())
  call <- list(as.formula(formula, globalenv()), data = quote(frame), weights = quote(.w))
  whole <- if (family == "gaussian") do.call("lm", call) else
    do.call("glm", c(call, family = family, control = list(glm.control(epsilon = 1e-14))))
  rank <- c(aic = "AIC", aicc = "AICc", bic = "BIC")[[criterion]]
  table <- suppressMessages(dredge(whole, rank = rank, fixed = keep, m.lim = c(0, if (is.null(max_terms)) NA else max_terms)))
  average <- model.avg(table, fit = TRUE)
  full <- coefTable(average, full = TRUE, adjust.se = FALSE)
  importance <- sw(table)
  list(
    formula = formula, family = family, criterion = criterion, weights = weights, keep = I(as.character(keep)),
    max_terms = max_terms, values = table[[which(names(table) == "delta") - 1]], weight = as.numeric(table$weight),
    importance = as.list(setNames(as.numeric(importance), names(importance))),
    estimate = as.list(full[, 1]), se = as.list(full[, 2]),
    predictions = unname(predict(average, d[1:5, ], type = "response"))
  )
}
searches <- list(
  search("y ~ g * x + z + u", "gaussian", "aicc"),
  search("y ~ g + x * z + u", "gaussian", "bic", weights = "w"),
  search("y ~ g + x * z + u", "gaussian", "aic", keep = "u", max_terms = 4),
  search("event ~ g + x * z", "binomial", "aicc"),
  search("count ~ g + x + z + u", "poisson", "bic")
)

versions <- c(R.version.string, sprintf("%s %s", c("MASS", "MuMIn"), c(packageVersion("MASS"), packageVersion("MuMIn"))))
lines <- function(items) paste0("[\n", paste(sapply(items, json), collapse = ",\n"), "\n]")
json <- function(value, ...) toJSON(value, auto_unbox = TRUE, digits = I(15), null = "null", ...)
writeLines(
  sprintf('{\n"made_with": %s,\n"data": %s,\n"fits": %s,\n"searches": %s\n}',
          json(versions), json(d, dataframe = "columns"), lines(cases), lines(searches)),
  file.path(here, "r_values.json")
)
