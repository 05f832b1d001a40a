# Rscript end_to_end.R IN.tsv OUT.tsv: what a DNAcopy user runs, with the column types given for speed.
suppressMessages(library(DNAcopy))
args <- commandArgs(TRUE)
table <- read.delim(args[1], colClasses = c("integer", "integer", "numeric"), comment.char = "")
segments <- segment(smooth.CNA(CNA(table$log2, table$chrom, table$pos)), verbose = 0)
write.table(segments$output, args[2], sep = "\t", quote = FALSE, row.names = FALSE)
