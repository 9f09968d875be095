# Rscript flexible.R data.csv peer ...: prints a peer's least time of three, in seconds, and then its answer.
suppressMessages(suppressWarnings({library(glmnet); library(gamm4)}))
arguments <- commandArgs(TRUE)
d <- read.csv(arguments[1]); peer <- arguments[2]

if (peer == "cv.glmnet") {
  x <- as.matrix(d[startsWith(names(d), "x")]); family <- if (arguments[3] == "y") "gaussian" else "binomial"
  fits <- 1
  job <- function() min(cv.glmnet(x, d[[arguments[3]]], family = family, alpha = as.numeric(arguments[4]), foldid = d$fold + 1)$cvm)
} else {
  text <- gsub("\\bs\\(([^)]*)\\)", "s(\\1, bs = 'cr')", sub(" + (1 | g)", "", arguments[3], fixed = TRUE))
  formula <- as.formula(text); family <- function() if (arguments[4] == "negbin") nb() else get(arguments[4])()
  held_out <- function(rows, held) switch(peer,
    gam = predict(gam(formula, family(), rows, method = "REML"), held, type = "response"),
    bam = predict(bam(formula, family(), rows), held, type = "response"),
    gamm4 = with(gamm4(formula, ~ (1 | g), data = rows, REML = FALSE), predict(gam, held) + ranef(mer)$g[as.character(held$g), 1]))
  fits <- 2
  job <- function() sum(sapply(0:1, function(fold) sum(held_out(d[d$fold != fold, ], d[d$fold == fold, ])^2)))
}
answer <- job()
cat(min(replicate(3, system.time(job())[["elapsed"]])) / fits, sprintf("%.12g", answer))
