
function done(summary, latency)
  local errors = summary.errors
  print(string.format(
    'summary {"requests": %d, "duration_us": %d, "p99_us": %d, "socket_errors": %d, "status_errors": %d}',
    summary.requests, summary.duration, latency:percentile(99),
    errors.connect + errors.read + errors.write + errors.timeout, errors.status))
end
