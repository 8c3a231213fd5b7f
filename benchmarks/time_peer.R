# Times one R peer as timing.py does. Arguments: the frame's folder, set-up code and timed code.
suppressMessages(for (p in c("MASS", "car", "sandwich")) library(p, character.only = TRUE))
arguments <- commandArgs(TRUE)
layout <- jsonlite::read_json(file.path(arguments[1], "layout.json"), simplifyVector = TRUE)
d <- as.data.frame(Map(function(name, levels) {
  values <- readBin(file.path(arguments[1], name), "double", layout$rows)
  if (!length(levels)) return(values)
  if (name %in% layout$text) levels[values + 1] else factor(levels[values + 1], levels)
}, names(layout$levels), layout$levels))
invisible(eval(parse(text = arguments[2])))
run <- eval(parse(text = paste("function()", arguments[3])))
for (p in regmatches(arguments[3], gregexpr("\\w+(?=::)", arguments[3], perl = TRUE))[[1]])
  suppressMessages(loadNamespace(p))

has_peak <- file.exists("/proc/self/clear_refs")
megabytes <- function(field) {
  if (!has_peak) return(NaN)
  as.numeric(gsub("\\D", "", grep(field, readLines("/proc/self/status"), value = TRUE))) / 1024
}
invisible(gc())
if (has_peak) cat("5", file = "/proc/self/clear_refs")
before <- megabytes("VmRSS")
times <- c()
while (length(times) < 2 || (sum(times) < 3 && length(times) < 2000)) {
  start <- Sys.time()
  result <- run()
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
  if (length(times) == 1) peak <- megabytes("VmHWM") - before
}
answer <- as.numeric(sapply(result, as.character))
cat("\n", jsonlite::toJSON(list(I(answer), 1000 * min(times), peak), digits = NA, auto_unbox = TRUE), "\n")
