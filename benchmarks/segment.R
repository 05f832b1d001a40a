# Rscript segment.R IN.bin OUT.tsv SMOOTH WEIGHTED SEED 'list(OPTIONS)'
# IN.bin holds doubles. For each sample: n, then n chromosome numbers, n values and n weights.
suppressMessages(library(DNAcopy))
args <- commandArgs(TRUE)
set.seed(as.integer(args[5]))
input <- file(args[1], "rb")
output <- file(args[2], "w")
invisible(segment(CNA(rnorm(50), rep(1, 50), 1:50), verbose = 0))  # loading is not timed
while (length(n <- readBin(input, "double"))) {
  columns <- matrix(readBin(input, "double", 3 * n), n)
  options <- eval(str2lang(args[6]))
  if (as.logical(args[4])) options$weights <- columns[, 3]
  start <- Sys.time()
  data <- CNA(columns[, 2], as.integer(columns[, 1]), seq_len(n), presorted = TRUE)
  if (as.logical(args[3])) data <- smooth.CNA(data)
  segments <- do.call(segment, c(list(quote(data), verbose = 0), options))$output
  seconds <- as.numeric(Sys.time() - start, units = "secs")
  cat(seconds, segments$num.mark, segments$seg.mean, "\n", file = output)
}
close(output)
