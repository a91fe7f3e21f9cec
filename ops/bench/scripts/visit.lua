-- Visits the keys in the file args[1], in turn. The requests are built in advance, and there is
-- no response() function, because either cost would make wrk slower than the server.
local requests, last = {}, 0

function init(args)
  for key in io.lines(args[1]) do
    requests[#requests + 1] = wrk.format("GET", "/" .. key)
  end
end

function request()
  last = last % #requests + 1
  return requests[last]
end
