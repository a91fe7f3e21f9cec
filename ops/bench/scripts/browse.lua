-- Visits keys in turn, as visit.lua does, but requests each key with the headers of four
-- random browsers. This script must be appended to browser.lua.
local requests, last = {}, 0

function init(args)
  math.randomseed(1)
  for _ = 1, 4 do
    for key in io.lines(args[1]) do
      requests[#requests + 1] = wrk.format("GET", "/" .. key, browserHeaders())
    end
  end
end

function request()
  last = last % #requests + 1
  return requests[last]
end
