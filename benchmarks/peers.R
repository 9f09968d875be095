# Rscript peers.R DATA.csv JOB: prints the job's seconds, and then its answer.
arguments <- commandArgs(trailingOnly = TRUE)
d <- read.csv(arguments[1], stringsAsFactors = TRUE)

splines_job <- function() {
  folds <- d[startsWith(names(d), "fold")]
  sapply(3:10, function(df) {
    model <- as.formula(sprintf("y ~ splines::ns(x1, %d) + x2 + x3 + g", df))
    mean(sapply(folds, function(fold) {
      predicted <- numeric(nrow(d))
      for (k in unique(fold)) predicted[fold == k] <- predict(lm(model, d[fold != k, ]), d[fold == k, ])
      mean((d$y - predicted)^2)
    }))
  })
}

subsets_job <- function() {
  whole <- do.call(lm, list(reformulate(setdiff(names(d), "y"), "y"), quote(d), na.action = quote(na.fail)))
  MuMIn::sw(suppressMessages(MuMIn::dredge(whole)))[setdiff(names(d), "y")]
}

if (arguments[2] == "subsets") invisible(loadNamespace("MuMIn"))
seconds <- system.time(answer <- get(paste0(arguments[2], "_job"))())[["elapsed"]]
cat(sprintf("%.17g", c(seconds, answer)))
