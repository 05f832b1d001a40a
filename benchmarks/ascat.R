# Rscript ascat.R DIRECTORY: prints ASCAT's seconds to segment and fit the sample in that directory.
suppressMessages(library(ASCAT))
setwd(commandArgs(TRUE)[1])
log <- capture.output({
  sample <- ascat.loadData("logr.tsv", "baf.tsv", "logr.tsv", "germline.tsv", chrs = 1:22)
  start <- Sys.time()
  segmented <- ascat.aspcf(sample, out.dir = NA, seed = 1)
  fit <- ascat.runAscat(segmented, gamma = 1)
  seconds <- as.numeric(Sys.time() - start, units = "secs")
})
cat(seconds)
