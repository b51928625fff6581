std = "lua51"
read_globals = { "redis", "cjson" }
max_line_length = 130
