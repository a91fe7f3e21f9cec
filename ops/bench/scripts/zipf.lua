-- Visits keys from a file of concatenated keys. The nth key is visited about 1/n as often as the
-- first. This script must be appended to browser.lua.
local keys, width, logCount
local tails = {}

function init(args)
  keys, width = assert(io.open(args[1], "rb")):read("*a"), tonumber(args[2])
  logCount = math.log(#keys / width + 1)
  math.randomseed(tonumber(args[3]))
  for i = 1, 2000 do
    tails[i] = wrk.format("GET", "/", browserHeaders()):sub(#"GET /" + 1)
  end
end

function request()
  local last = math.floor(math.exp(math.random() * logCount)) * width
  return "GET /" .. keys:sub(last - width + 1, last) .. tails[math.random(#tails)]
end
