# From the root: Rscript tests/models/frozen/r_tests.R. The file that it writes names the versions.
suppressMessages({library(lme4); library(MASS); library(mgcv); library(car); library(sandwich); library(pROC); library(jsonlite)})
set.seed(19)
n <- 240
d <- data.frame(x = round(rnorm(n), 3), z = round(rnorm(n), 3), f = sample(c("a", "b", "c"), n, TRUE), site = rep(1:20, 12), w = round(runif(n, 0.5, 3), 2))
eta <- with(d, 0.5 * x + 0.25 * z + 0.3 * (f == "b") * x + rnorm(20, 0, 0.35)[site])
d$y <- round(eta + 0.4 * sin(2 * d$z) + rnorm(n), 3)
d$event <- rbinom(n, 1, plogis(1.5 * eta))
d$count <- rnbinom(n, mu = exp(0.5 + eta / 2), size = 10)
d$grade <- cut(eta + rlogis(n), c(-Inf, -0.7, 0.7, Inf), c("k", "l", "m"))
tight <- list(epsilon = 1e-13)

last <- function(table, columns) unname(unlist(table[2, columns]))
chance <- function(statistic, df) pchisq(statistic, df, lower.tail = FALSE)
boundary <- function(small, large, df) {
  statistic <- 2 * as.numeric(logLik(large) - logLik(small))
  c(df, statistic, (chance(statistic, df) + if (df > 1) chance(statistic, df - 1) else 0) / 2)
}
of_counts <- function(formula, family) glm(formula, family, d, control = tight)
mixed <- function(formula) lmer(formula, d, REML = FALSE, control = lmerControl(optimizer = "bobyqa"))
pairs <- list(
  weighted = last(anova(lm(y ~ x, d, weights = w), lm(y ~ x * f, d, weights = w)), c("Df", "F", "Pr(>F)")),
  poisson = last(anova(of_counts(count ~ x, poisson), of_counts(count ~ x + f, poisson), test = "Chisq"), c("Df", "Deviance", "Pr(>Chi)")),
  quasi = last(anova(of_counts(count ~ x, quasipoisson), of_counts(count ~ x + f, quasipoisson), test = "F"), c("Df", "F", "Pr(>F)")),
  theta = boundary(of_counts(count ~ x, poisson), glm.nb(count ~ x, d), 1),
  variance = boundary(lm(y ~ x, d), mixed(y ~ x + (1 | site)), 1),
  slope = boundary(mixed(y ~ z + (1 | site)), mixed(y ~ z + (z | site)), 2),
  mixed = last(anova(mixed(y ~ x + (1 | site)), mixed(y ~ x + f + (1 | site))), c("Df", "Chisq", "Pr(>Chisq)"))
)

rows <- function(table, columns) lapply(split(table[, columns], rownames(table)), function(row) unname(unlist(row)))
logit <- glm(event ~ x * f + z, binomial, d, control = tight)
line <- lm(y ~ x * f + poly(z, 2), d)
terms <- list(
  line = rows(head(Anova(line), -1), c("Df", "F value", "Pr(>F)")),
  logit = rows(Anova(logit, test.statistic = "Wald"), c("Df", "Chisq", "Pr(>Chisq)"))
)
smooth <- summary(gam(y ~ s(z, bs = "cr") + x, data = d, method = "REML"))$s.table[1, ]
# The jackknife over sites, about the estimate.
whole <- lm(y ~ x + f, d)
jackknife <- linearHypothesis(whole, c("fb", "fc"), vcov. = vcovJK(whole, d$site, center = "estimate"), test = "Chisq")$Chisq[2]

old <- d[1:120, ]; new <- d[121:240, ]
risks <- lapply(c(event ~ x + z, event ~ z), function(formula) predict(glm(formula, binomial, old, control = tight), new))
means <- predict(glm(count ~ x + z, poisson, old, control = tight), new)
recalibrated <- function(y, x, family) c(coef(glm(y ~ offset(x), family, control = tight)), coef(glm(y ~ x, family, control = tight))[2])
delong <- roc.test(roc(new$event, risks[[1]], quiet = TRUE), roc(new$event, risks[[2]], quiet = TRUE))
validation <- list(
  binomial = recalibrated(new$event, risks[[1]], binomial), poisson = recalibrated(new$count, means, poisson),
  slope_se = sqrt(sandwich(glm(new$event ~ risks[[1]], binomial))[2, 2]), auc_gain = c(-diff(delong$estimate), delong$conf.int)
)
packages <- c("lme4", "MASS", "mgcv", "car", "sandwich", "pROC")
versions <- c(R = format(getRversion()), sapply(packages, function(one) format(packageVersion(one))))
write_json(
  list(versions = as.list(versions), data = d, pairs = pairs, terms = terms, smooth = smooth, jackknife = jackknife, validation = validation),
  "tests/models/frozen/r_tests.json", auto_unbox = TRUE, digits = I(12), dataframe = "columns"
)
