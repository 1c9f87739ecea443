-- Posts a file's lines in turn. Arguments: path, the file, a Cookie header, milliseconds between the requests
-- of one connection, and the status and text of a right reply.

local threads = {}
function setup(thread) threads[#threads + 1] = thread end

local bodies, taken, path, pause, expected_status, expected_text = {}, 0
right, other = 0, 0

function init(args)
  path, pause, expected_status, expected_text = args[1], tonumber(args[4]), tonumber(args[5]), args[6]
  wrk.method = "POST"
  wrk.headers["Content-Type"] = "application/x-www-form-urlencoded"
  wrk.headers["Cookie"] = args[3]
  for line in io.lines(args[2]) do bodies[#bodies + 1] = line end
end

function delay() return pause end

function request()
  taken = taken % #bodies + 1
  return wrk.format(nil, path, nil, bodies[taken])
end

function response(status, headers, body)
  if status == expected_status and body:find(expected_text, 1, true) then right = right + 1 else other = other + 1 end
end

function done() print(string.format("RESULT %d as expected, %d not", threads[1]:get("right"), threads[1]:get("other"))) end
