# Writes bases.json, R's own values for test_bases.py. Run it from this folder: Rscript bases.R
library(splines)
set.seed(1)

n <- 24
train <- data.frame(
  x = round(runif(n, 1, 9), 2),
  low = sample(c(rep(0, 9), round(runif(n - 9, 1, 9), 1))),   # a quantile falls on the lower boundary
  high = sample(c(rep(10, 9), round(runif(n - 9, 1, 9), 1))), # and on the upper
  middle = sample(c(rep(5, 10), round(runif(n - 10, 1, 9), 1))), # two interior knots coincide
  whole = sample(rep(1:8, 3))                                 # values fall on the breaks
)
train$y <- round(sin(train$x) + rnorm(n, sd = 0.3), 3)
points <- c(-3, 0.5, 2.2, 5, 7.7, 10.5, 14)
new <- data.frame(x = points, low = points, high = points, middle = points, whole = points)

bases <- c(
  "poly(x, 1)", "poly(x, 4)", "poly(x, degree = 3, raw = TRUE)", "poly(low, 3)",
  "ns(x)", "ns(x, 2)", "ns(x, df = 5)", "ns(x, knots = c(3, 6))", "ns(x, df = 3, Boundary.knots = c(2, 8))",
  "ns(x, df = 4, intercept = TRUE)", "ns(low, 4)", "ns(high, 4)", "ns(middle, 6)",
  "bs(x)", "bs(x, df = 6)", "bs(x, knots = c(6, 3), degree = 2)", "bs(x, df = 3, degree = 1)",
  "bs(x, df = 5, Boundary.knots = c(0, 10))", "bs(x, df = 5, intercept = TRUE)",
  "bs(low, 6)", "bs(high, 6)", "bs(middle, 8)"
)
cuts <- c(
  "cut(x, 3)", "cut(whole, 7)", "cut(whole, 7, right = FALSE)", "cut(whole, c(0, 2, 5, Inf))",
  "cut(whole, c(1, 3, 8), include.lowest = TRUE)", "cut(whole, c(1, 3, 8), right = FALSE, include.lowest = TRUE)",
  "cut(x, quantile(x), include.lowest = TRUE)", "cut(whole, seq(0, 8, by = 2))"
)

basis <- function(term) {
  value <- eval(str2lang(term), train)
  fit <- lm(as.formula(paste("y ~ 0 +", term)), train)
  list(columns = matrix(value, n), predictions = unname(suppressWarnings(predict(fit, new))))
}
bins <- function(term) as.integer(eval(str2lang(term), train))

jsonlite::write_json(
  list(version = R.version.string, train = train, new = new,
       bases = sapply(bases, basis, simplify = FALSE), cuts = sapply(cuts, bins, simplify = FALSE)),
  "bases.json", dataframe = "columns", digits = I(12), auto_unbox = TRUE
)
