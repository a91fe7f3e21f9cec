-- Visits keys in turn, as visit.lua does, but requests each key with the headers of four
-- random browsers.
local agents = {
  "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/1%02d.0.0.0 Safari/537.36",
  "Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/1%02d.0.0.0 Mobile Safari/537.36",
  "Mozilla/5.0 (iPhone; CPU iPhone OS 18_5 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/18.%d Mobile/15E148 Safari/604.1",
  "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/1%02d.0",
}

-- Returns the request headers of one of 160 browsers, with a referrer from one of 50 sites.
local function browserHeaders()
  return {
    ["User-Agent"] = agents[math.random(#agents)]:format(math.random(10, 49)),
    ["Referer"] = ("https://www.site-%d.example/posts/%d"):format(math.random(50), math.random(1e6)),
    ["Accept"] = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8",
    ["Accept-Language"] = "en-US,en;q=0.9",
    ["Accept-Encoding"] = "gzip, deflate, br",
  }
end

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
