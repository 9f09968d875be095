# Rscript searches.R data.csv peer formula family: prints the peer's seconds, and then its lowest criteria, in order.
suppressMessages(suppressWarnings({library(MuMIn); library(leaps); library(lme4); library(MASS)}))
arguments <- commandArgs(TRUE)
d <- read.csv(arguments[1]); formula <- as.formula(arguments[3]); family <- arguments[4]
options(na.action = "na.fail")

dredged <- function() {
  whole <- if (!is.null(findbars(formula))) {
    if (family == "gaussian") call("lmer", formula, quote(d), REML = FALSE) else call("glmer", formula, quote(d), family)
  } else if (family == "negbin") call("glm.nb", formula, quote(d)) else call("glm", formula, family, quote(d))
  head(suppressMessages(dredge(eval(whole)))$AICc, 20)
}
best_of_each_size <- function() {
  found <- summary(regsubsets(formula, d, nvmax = 50, really.big = TRUE))
  n <- nrow(d)
  n * (log(2 * pi * found$rss / n) + 1) + (seq_along(found$rss) + 2) * log(n)
}
seconds <- system.time(answer <- if (arguments[2] == "dredge") dredged() else best_of_each_size())[["elapsed"]]
cat(sprintf("%.12g", c(seconds, answer)))
