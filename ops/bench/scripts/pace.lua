
-- Sends pace requests a second on a fixed schedule. A request that is overdue is sent at once.
local ffi = require("ffi")
ffi.cdef("int clock_gettime(int clock, long *time);")
local monotonic, time, due = 1, ffi.new("long[2]"), nil

function delay()
  ffi.C.clock_gettime(monotonic, time)
  local now = tonumber(time[0]) * 1e3 + tonumber(time[1]) / 1e6
  due = (due or now) + 1e3 / pace
  return math.max(0, math.floor(due - now))
end
