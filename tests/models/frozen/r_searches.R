# From the root: Rscript tests/models/frozen/r_searches.R. The file that it writes names the versions.
suppressMessages({library(MuMIn); library(leaps); library(lme4); library(MASS); library(jsonlite)})
options(na.action = "na.fail")
set.seed(18)
n <- 120
x <- round(matrix(rnorm(n * 26), n) + 0.6 * rnorm(n), 3)
d <- setNames(data.frame(x), paste0("x", 1:26))
d$g <- rep(1:20, 6)
eta <- 0.6 * d$x1 - 0.3 * d$x2 + 0.15 * d$x1^2 + rnorm(20, 0, 0.7)[d$g]
d$y <- round(eta + rnorm(n), 3)
d$event <- rbinom(n, 1, plogis(eta))
d$count <- rnbinom(n, mu = exp(1 + eta / 2), size = 3)

right <- "x1 + I(x1^2) + x2 + x3 + x4"
averaged <- function(formula, family, whole) {
  all <- suppressMessages(dredge(whole, subset = dc(x1, I(x1^2)) && !(x3 && x4)))
  close <- model.avg(all, subset = delta <= 4, fit = TRUE)
  table <- function(full) summary(close)[[if (full) "coefmat.full" else "coefmat.subset"]]
  list(
    formula = formula, family = family, aicc = all$AICc, cumulative = cumsum(as.numeric(all$weight)),
    importance = as.list(c(sw(close))), full = as.list(table(TRUE)[, 1]), full_se = as.list(table(TRUE)[, 2]),
    conditional = as.list(table(FALSE)[, 1]), conditional_se = as.list(table(FALSE)[, 2])
  )
}
case <- function(response, family, random = "") {
  text <- paste(response, "~", right, random); formula <- as.formula(text)
  whole <- if (nzchar(random)) call("lmer", formula, quote(d), REML = FALSE)
    else if (family == "negbin") call("glm.nb", formula, quote(d))
    else call("glm", formula, family, quote(d), control = quote(list(epsilon = 1e-12)))
  averaged(text, family, eval(whole))
}
searches <- list(case("y", "gaussian"), case("event", "binomial"), case("count", "negbin"), case("y", "gaussian", "+ (1 | g)"))

best <- summary(regsubsets(y ~ ., d[c("y", paste0("x", 1:26))], nvmax = 26))
sizes <- list(terms = apply(best$which[, -1], 1, function(has) paste(names(which(has)), collapse = " + ")), cp = best$cp, adj_r2 = best$adjr2)
versions <- c(R = format(getRversion()), sapply(c("MuMIn", "leaps", "lme4", "MASS"), function(one) format(packageVersion(one))))
write_json(list(versions = as.list(versions), data = d, searches = searches, sizes = sizes),
  "tests/models/frozen/r_searches.json", auto_unbox = TRUE, digits = 12, dataframe = "columns")
