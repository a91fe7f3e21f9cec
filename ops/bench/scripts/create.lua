-- Creates links with the token args[1]. Each URL is args[2] followed by a unique number.
local threads = 0

function setup(thread)
  threads = threads + 1
  thread:set("id", threads)
end

local stem
local made = 0

function init(args)
  wrk.method, wrk.path = "POST", "/api/v1/links"
  wrk.headers["Authorization"] = "Bearer " .. args[1]
  wrk.headers["Content-Type"] = "application/json"
  stem = args[2]
end

function request()
  made = made + 1
  return wrk.format(nil, nil, nil, string.format('{"long_url": "%s%d-%d"}', stem, id, made))
end
